"""A plan restricted to blocks, for arrays that are not in memory whole."""
