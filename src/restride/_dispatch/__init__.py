"""One call of one operator: plan it, cache the plan and run it, or record it in a graph."""
