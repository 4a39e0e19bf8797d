"""The command `python -m royalegym.render TRACE -o battle.html`, which writes a replay page."""

import argparse
import sys
from pathlib import Path

from royalegym.core.file_io import write_atomically
from royalegym.render import render_html
from royalegym.replay import find_newest_trace, load_trace

_PAGE_SIGNATURE = b"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src"
"""The start of the Content-Security-Policy in every page that `render_html` generates."""


def _is_generated_page(path: Path) -> bool:
    with path.open("rb") as file:
        return _PAGE_SIGNATURE in file.read(1024)


def main(argv: list[str] | None = None) -> None:
    """Writes the replay page for the arguments `argv`. Exits with a message on invalid input."""
    parser = argparse.ArgumentParser(
        prog="python -m royalegym.render",
        description="Render a recorded battle as one self-contained HTML page.",
    )
    parser.add_argument(
        "trace", type=Path, help="a trace file, or a directory to use its newest trace"
    )
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        metavar="PAGE",
        help="the output path (default: the trace's path with the suffix .html)",
    )
    args = parser.parse_args(argv)
    try:
        trace_path = find_newest_trace(args.trace) if args.trace.is_dir() else args.trace
        page = render_html(load_trace(trace_path), trace_path.stem)
        output_path = args.out or trace_path.with_suffix(".html")
        if output_path.exists() and output_path.samefile(trace_path):
            raise ValueError(
                f"The output path {output_path} is the trace itself. Pass another with -o."
            )
        if not args.out and output_path.exists() and not _is_generated_page(output_path):
            raise ValueError(
                f"The file {output_path} exists and is not a replay page. "
                "Pass another output path with -o."
            )
        output_path.parent.mkdir(parents=True, exist_ok=True)
        print(f"Wrote {write_atomically(output_path, page.encode())}")
    except (ValueError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
