"""Subsets of the rows, and how to choose them so that their minima are high."""
