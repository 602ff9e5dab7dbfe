"""The search in rounds, with threads, clusters, restarts and checkpoints."""
