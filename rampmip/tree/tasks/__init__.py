"""Tasks: depth-first search of a batch of open nodes under a work limit."""
