"""SVG charts. Each function returns a document that is valid as a file and inside HTML."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import NamedTuple
from xml.etree.ElementTree import Element, tostring

import numpy as np
from numpy.typing import NDArray

type Series = Sequence[tuple[float, float]]

_COLORS = ("#2f7de1", "#e8590c", "#2b9348", "#ae3ec9", "#c9a000", "#0c9aa8", "#d6336c", "#6c757d")
_CHARACTER_WIDTH = 7.5
_MAX_POINT_COUNT = 200
_INVALID_XML_CHARACTER = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def _create_element(tag: str, **attributes: str | float) -> Element:
    """Returns an SVG element. Underscores in the names of `attributes` become hyphens."""
    element = Element(tag)
    for name, value in attributes.items():
        element.set(name.replace("_", "-"), value if isinstance(value, str) else f"{value:.5g}")
    return element


def _create_text(x: float, y: float, text: str, anchor: str, **style: str | float) -> Element:
    element = _create_element("text", x=x, y=y, text_anchor=anchor, **style)
    element.text = _INVALID_XML_CHARACTER.sub("\ufffd", text)
    return element


def _create_rect(x: float, y: float, width: float, height: float, **style: str | float) -> Element:
    return _create_element("rect", x=x, y=y, width=width, height=height, **style)


def _render_svg(
    width: float, height: float, children: Iterable[Element], **attributes: str | float
) -> str:
    defaults = {"xmlns": "http://www.w3.org/2000/svg", "font_family": "sans-serif"}
    svg = _create_element("svg", width=width, height=height, **defaults, **attributes)
    svg.extend([_create_rect(0, 0, width, height, fill="white"), *children])
    return tostring(svg, encoding="unicode") + "\n"


def _format_number(value: float) -> str:
    for threshold, divisor, suffix in ((1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if abs(value) >= threshold:
            return f"{value / divisor:.3g}{suffix}"
    if 0 < abs(value) < 0.01:
        return f"{value:.1e}".replace("e-0", "e-")
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _downsample_series(series: Series) -> NDArray[np.float64]:
    chunks = np.array_split(np.array(series), min(len(series), _MAX_POINT_COUNT))
    return np.array([chunk.mean(axis=0) for chunk in chunks])


def render_line_chart(series_by_label: Mapping[str, Series]) -> str:
    """Plots non-empty series of (step, value) points. Two or more series get a legend."""
    left, top, width, height = 56, 5, 286, 130
    curves = {label: _downsample_series(series) for label, series in series_by_label.items()}
    steps, values = np.concatenate(list(curves.values())).T
    max_step, min_value, max_value = float(steps.max()), float(values.min()), float(values.max())
    x_scale, y_scale = width / (max_step or 1), height / (max_value - min_value or 1)
    right, bottom = left + width, top + height
    children = [
        _create_rect(left, top, width, height, fill="#f8f9fa", stroke="#dee2e6"),
        _create_text(left - 4, top + 8, _format_number(max_value), "end"),
        _create_text(left - 4, bottom, _format_number(min_value), "end"),
        _create_text(right, bottom + 14, f"{_format_number(max_step)} steps", "end"),
    ]
    baseline = bottom + 14
    legend_column_count = 2 if max(map(len, curves)) <= 24 else 1
    for index, ((label, curve), color) in enumerate(zip(curves.items(), cycle(_COLORS))):
        # With round caps, repeating the last point renders a one-point series as a dot.
        points = " ".join(
            f"{left + x_scale * step:.1f},{bottom - y_scale * (value - min_value):.1f}"
            for step, value in [*curve.tolist(), curve[-1].tolist()]
        )
        style = {"fill": "none", "stroke_width": "1.5", "stroke_linecap": "round"}
        children.append(_create_element("polyline", points=points, stroke=color, **style))
        if len(curves) > 1:
            column = index % legend_column_count
            baseline += 0 if column else 14
            children.append(_create_text(10 + 170 * column, baseline, label, "start", fill=color))
    return _render_svg(right + 8, baseline + 6, children, font_size=11, fill="#555")


def render_arena_heatmap(counts: NDArray[np.float32]) -> str:
    """Shades each tile by `counts[row, column]`. Row 0 is at the bottom."""
    row_count, column_count = counts.shape
    fractions = counts[::-1] / (counts.max() or 1)
    children = [
        _create_rect(0, 0, column_count, row_count, fill="#ebfbee"),
        _create_rect(0, row_count / 2 - 1, column_count, 2, fill="#a5d8ff"),
    ]
    for y, x in np.argwhere(fractions > 0.001).tolist():
        children.append(_create_rect(x, y, 1, 1, opacity=round(math.sqrt(fractions[y, x]), 2)))
    view_box, width = f"0 0 {column_count} {row_count}", 122
    height = width * row_count / column_count
    return _render_svg(width, height, children, viewBox=view_box, fill="#c2255c")


class TableCell(NamedTuple):
    """One cell of `render_table`. `subtext` is a smaller line below `text`."""

    text: str
    subtext: str
    shade: float
    """The cell's background color, from -1 (orange) through 0 (no color) to 1 (blue)."""
    is_bold: bool


def render_table(
    title: str,
    column_labels: Sequence[str],
    rows_by_label: Mapping[str, Sequence[TableCell | None]],
    footnotes: Sequence[str],
) -> str:
    """Renders a table of shaded cells. `None` is an empty cell."""
    label_width = _CHARACTER_WIDTH * max(map(len, [*column_labels, *rows_by_label]))
    left, cell_width, cell_height, y = label_width + 20, max(84, label_width + 8), 40, 72
    centers = [left + cell_width * (index + 0.5) for index in range(len(column_labels))]
    children = [_create_text(10, 24, title, "start")]
    for x, label in zip(centers, column_labels, strict=True):
        children.append(_create_text(x, y - 10, label, "middle"))
    for label, cells in rows_by_label.items():
        children.append(_create_text(left - 8, y + 24, label, "end"))
        for x, cell in zip(centers, cells, strict=True):
            if cell:
                bounds = x - cell_width / 2 + 1, y, cell_width - 2, cell_height - 2
                color, opacity = _COLORS[cell.shade <= 0], 0.04 + 0.65 * abs(cell.shade)
                weight = "bold" if cell.is_bold else "normal"
                children += [
                    _create_rect(*bounds, rx=3, fill=color, opacity=opacity),
                    _create_text(x, y + 17, cell.text, "middle", font_weight=weight),
                    _create_text(x, y + 32, cell.subtext, "middle", font_size=10),
                ]
        y += cell_height
    for footnote in footnotes:
        y += 20
        children.append(_create_text(10, y, footnote, "start"))
    text_width = _CHARACTER_WIDTH * max(map(len, [title, *footnotes]))
    width = max(left + cell_width * len(centers), text_width) + 20
    return _render_svg(width, y + 12, children, font_size=13)


def render_ratio_chart(ratios: Mapping[str, float], axis_label: str) -> str:
    """Renders a horizontal bar for each ratio, on a logarithmic axis that starts at 1."""
    left, top, width, row_height = 270, 16, 420, 30
    decade_count = max(math.ceil(math.log10(max(ratios.values()))), 1)
    bottom = top + row_height * len(ratios)
    children = [_create_text(left + width / 2, bottom + 40, axis_label, "middle")]
    for decade in range(decade_count + 1):
        x = left + width * decade / decade_count
        children.append(_create_rect(x, top, 1, bottom - top, fill="#ddd"))
        children.append(_create_text(x, bottom + 18, f"{10**decade:,}x", "middle"))
    for index, (label, ratio) in enumerate(ratios.items()):
        y, length = top + row_height * index, width * math.log10(max(ratio, 1)) / decade_count
        children += [
            _create_rect(left, y + 6, length, 18, fill=_COLORS[0]),
            _create_text(left - 10, y + 20, label, "end"),
            _create_text(left + length + 6, y + 20, f"{ratio:,.{int(ratio < 100)}f}x", "start"),
        ]
    return _render_svg(left + width + 70, bottom + 54, children, font_size=13, fill="#222")
