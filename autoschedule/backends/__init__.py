"""What each GPU API allows, and the defects of the tools behind it."""
