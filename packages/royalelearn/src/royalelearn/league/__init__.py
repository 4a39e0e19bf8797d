"""Opponent selection and ratings."""
