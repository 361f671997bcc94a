"""From a user's code to a graph of operator calls: `fuse`, tracing on shapes, and expressions."""
