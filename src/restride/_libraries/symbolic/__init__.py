"""Arrays that have no elements to move: plans restated as their framework's own operators."""
