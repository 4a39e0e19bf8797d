"""Builds training and evaluation envs from stored specs."""
