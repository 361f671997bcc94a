"""Mapping pages: each torch API against its counterpart in Paddle or MindSpore."""
