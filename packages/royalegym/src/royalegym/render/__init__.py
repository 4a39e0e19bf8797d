"""Renders a recorded battle as one self-contained HTML page."""

from royalegym.render.html import render_html

__all__ = ["render_html"]
