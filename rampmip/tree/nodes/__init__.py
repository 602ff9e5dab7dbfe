"""Node representation: the box, the workspace, open nodes, the node queue and branching."""
