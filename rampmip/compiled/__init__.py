"""Compilation and caching of kernels, and vector instructions."""
