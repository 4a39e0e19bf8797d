"""The loop that resets and steps many games at once, which every env class uses."""
