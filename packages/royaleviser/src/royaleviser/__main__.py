"""Runs the `royaleviser` command as `python -m royaleviser`."""

from royaleviser.cli import main

if __name__ == "__main__":
    main()
