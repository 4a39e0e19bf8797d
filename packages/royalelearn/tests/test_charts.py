from xml.etree import ElementTree

import numpy as np
import pytest

from royalelearn.reports import charts


def get_texts(svg):
    return [element.text for element in ElementTree.fromstring(svg.encode()).findall("{*}text")]


def test_axis_labels_are_abbreviated():
    svg = charts.render_line_chart({"kl": [(1, -0.000983), (5_226_331, 999_400)]})
    assert get_texts(svg) == ["999k", "-9.8e-4", "5.23M steps"]


def test_single_point_at_step_zero_has_finite_coordinates():
    svg = ElementTree.fromstring(charts.render_line_chart({"kl": [(0, 1.0)]}))
    assert svg.find("{*}polyline").get("points") == "56.0,135.0 56.0,135.0"


@pytest.mark.parametrize(
    ("label", "expected"),
    [("</text><b>&'\"é", "</text><b>&'\"é"), ("a\x00\x1b\udcff", "a\ufffd\ufffd\ufffd")],
)
def test_labels_remain_text(label, expected):
    cell = charts.TableCell(label, label, 0.5, True)
    table = charts.render_table(label, [label], {label: [cell]}, [label])
    assert get_texts(table) == [expected] * 6
    assert get_texts(charts.render_ratio_chart({label: 5}, label)).count(expected) == 2
    assert expected in get_texts(charts.render_line_chart({label: [(1, 1)], "other": [(1, 2)]}))


def test_heatmap_renders_row_zero_at_the_bottom():
    counts = np.zeros((32, 18), np.float32)
    counts[0, 3], counts[20, 5] = 4, 1
    tiles = ElementTree.fromstring(charts.render_arena_heatmap(counts)).findall("*[@opacity]")
    assert [(tile.get("x"), tile.get("y"), tile.get("opacity")) for tile in tiles] == [
        ("5", "11", "0.5"),
        ("3", "31", "1"),
    ]
