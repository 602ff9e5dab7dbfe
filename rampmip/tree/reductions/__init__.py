"""Root reductions: what is proved before the tree and assumed in it."""
