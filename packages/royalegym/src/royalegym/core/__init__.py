"""Base classes for replaceable env components, and file, error, argument and seeding utilities."""
