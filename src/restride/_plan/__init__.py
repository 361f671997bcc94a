"""Boxes and their algebra: pure Python on integers."""
