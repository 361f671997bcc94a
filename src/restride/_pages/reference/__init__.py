"""Reference pages: one for each of restride's operators."""
