"""Draws a scene with pygame."""
