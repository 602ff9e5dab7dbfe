"""Certificates: the writer, a standalone checker, and that checker compiled."""
