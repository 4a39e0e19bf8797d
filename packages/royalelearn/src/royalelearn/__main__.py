"""Runs the command line for `python -m royalelearn`."""

from royalelearn.cli.main import main

if __name__ == "__main__":
    main()
