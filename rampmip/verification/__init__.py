"""Verification of a certificate against the user's data."""
