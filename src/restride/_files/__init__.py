"""Running an expression on arrays in files, a block at a time."""
