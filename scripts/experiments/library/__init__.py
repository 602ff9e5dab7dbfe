"""Building the instance library."""
