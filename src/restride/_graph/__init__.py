"""The graph of operator calls, and cutting it into stages."""
