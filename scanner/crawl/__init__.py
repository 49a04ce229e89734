"""Order and run the visits to all hosts."""
