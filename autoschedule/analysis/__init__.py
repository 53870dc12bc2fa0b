"""Works out an algorithm's bounds, accesses and dependences, before any decision is made."""
