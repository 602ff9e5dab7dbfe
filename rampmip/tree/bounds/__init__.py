"""Lower bounds on the objective in a node."""
