"""The window, its input handling and the playback state."""
