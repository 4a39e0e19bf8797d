"""Shows a run's progress and metrics in the terminal."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Group
from rich.live import Live
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from royalelearn.console import create_console
from royalelearn.training.metrics import Metrics

_LINE_INTERVAL_SECONDS = 10
_MAX_WARNING_COUNT = 4
_SPARKLINE_CHARACTERS = "▁▂▃▄▅▆▇█"
_LINE_TEMPLATE = "{progress:4.0%}  {battles:,} battles, {steps_per_s:,.0f} steps/s"


def _create_metrics_table(metrics: Metrics, scores: list[float]) -> Table:
    table = Table.grid(padding=(0, 3))
    table.add_column(style="dim")
    downsampled = scores[:: -(1 + len(scores) // 40)][::-1]
    max_level = len(_SPARKLINE_CHARACTERS) - 1
    sparkline = "".join(_SPARKLINE_CHARACTERS[round(score * max_level)] for score in downsampled)
    if scores:
        table.add_row("score against random", f"[bold]{scores[-1]:.2f}[/] [green]{sparkline}")
    for label, template in (
        ("rating", "{elo:.0f} ± {elo_margin:.0f}"),
        ("played", "{battles:,} battles, {steps:,} steps"),
        ("speed", "{steps_per_s:,.0f} steps/s, {rows_per_s:,.0f} rows/s"),
        ("cards played", "{plays_per_minute:.1f} per minute"),
        (
            "entropy",
            "action type {gate_entropy:.2f}, card {card_entropy:.2f}, tile {tile_entropy:.2f}",
        ),
        ("update", "value loss {value_loss:.3f}, KL {kl:.4f}"),
    ):
        table.add_row(label, template.format_map(metrics))
    for warning in metrics["warnings"][:_MAX_WARNING_COUNT]:
        table.add_row("warning", Text(warning, "yellow"))
    return table


@contextmanager
def open_progress_display() -> Iterator[Callable[[Metrics], None]]:
    """Yields a callback that displays the metrics of an update.

    A terminal shows a live table. Any other stdout gets at most one progress line per 10 seconds.
    """
    console = create_console()
    bar = Progress(
        "training", BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), console=console
    )
    task_id = bar.add_task("", total=1)
    scores: list[float] = []
    last_line_time = time.monotonic()

    def show_metrics(metrics: Metrics) -> None:
        nonlocal last_line_time
        if "score_against_random" in metrics:
            scores.append(metrics["score_against_random"])
        bar.update(task_id, completed=metrics["progress"])
        if console.is_terminal:
            live.update(Group(bar, _create_metrics_table(metrics, scores)))
        elif time.monotonic() - last_line_time > _LINE_INTERVAL_SECONDS:
            last_line_time = time.monotonic()
            score_text = f", score against random {scores[-1]:.2f}" if scores else ""
            console.out(_LINE_TEMPLATE.format_map(metrics) + score_text)
            for warning in metrics["warnings"][:_MAX_WARNING_COUNT]:
                console.out(f"warning: {warning}")

    with Live(bar if console.is_terminal else "", console=console, refresh_per_second=2) as live:
        yield show_metrics
