"""The panels around the arena."""
