"""Conflicts: small sets of rows that cannot all be uncapped cheaply, and their lower bound."""
