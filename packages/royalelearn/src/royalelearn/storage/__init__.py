"""Checkpoints, policy files and the run directory."""
