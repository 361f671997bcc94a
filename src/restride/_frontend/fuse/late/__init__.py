"""NumPy arrays and torch CPU tensors that are real from the start, and filled late."""
