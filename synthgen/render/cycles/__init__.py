"""The path-traced engine."""
