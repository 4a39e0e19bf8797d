"""The `royalelearn` command."""

from royalelearn.cli.main import main

__all__ = ["main"]
