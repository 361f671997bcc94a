"""The gradient of a schedule, which is its transpose."""
