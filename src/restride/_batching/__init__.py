"""Assembling a batch from parts as they arrive."""
