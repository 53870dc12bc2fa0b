"""What is known of an algorithm before any decision: bounds, accesses and dependences."""
