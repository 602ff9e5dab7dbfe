"""The exact search under a feature budget: branch and bound over families of supports."""
