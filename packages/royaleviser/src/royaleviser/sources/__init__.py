"""Sources of battles: files, live streams and interactive games."""

from royaleviser.sources.files import open_source

__all__ = ["open_source"]
