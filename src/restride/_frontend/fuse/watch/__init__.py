"""Watching a function's instructions, to know when a copy that was put off is needed."""
