"""Renders a run's metrics, card usage, drill results and ratings as one HTML page."""

from collections import defaultdict
from html import escape
from pathlib import Path

import msgspec

from royalegym import DRILLS, DrillStateMutator, EnvFactory, run_drills
from royalegym.core.file_io import write_atomically
from royalelearn.league.league import restore_ratings
from royalelearn.league.ratings import ANCHOR_ELO, Ratings
from royalelearn.reports import charts
from royalelearn.storage import checkpoint
from royalelearn.storage.log_files import read_records
from royalelearn.storage.policy_opponent import PolicyOpponent
from royalelearn.storage.run_directory import METRICS_FILE, get_run_name
from royalelearn.storage.serialization import Tensors
from royalelearn.training.card_usage import compute_play_fractions
from royalelearn.training.metrics import Metrics, select_numeric_metrics

_MAX_UPDATE_COUNT = 4000
_METRICS_BY_CHART_TITLE = {
    "Recent score against each opponent": ("score_against_",),
    "Elo rating": ("elo",),
    "Cards played per minute": ("plays_per_minute",),
    "Abilities activated per minute": ("presses_per_minute",),
    "Fraction of decisions that are waits": ("wait_rate",),
    "Reward per minute, by term": ("reward/",),
    "Absolute reward per minute, by term": ("reward_size/",),
    "Entropy": ("gate_entropy", "card_entropy", "tile_entropy"),
    "Value loss": ("value_loss",),
    "KL divergence per update": ("kl",),
    "Throughput": ("steps_per_s", "rows_per_s"),
    "Fraction of time, by phase": ("time/",),
    "Battle length in ticks": ("battle_ticks",),
}
"""The metrics of each chart, by title. A name that ends with "_" or "/" matches as a prefix."""
_STYLE = """
body { font: 15px system-ui, sans-serif; max-width: 1150px; margin: 2em auto; padding: 0 1em }
section { display: flex; flex-wrap: wrap; gap: 1.2em }
figure { margin: 0; max-width: 350px } figcaption { font-weight: 600; font-size: 13px }
td, th { padding: .1em 1.5em .1em 0; text-align: left } .warning { color: #c92a2a }
"""


def _read_downsampled_metrics(path: Path) -> list[Metrics]:
    """Returns evenly spaced records of the metrics log `path`, including the last record."""
    records: list[bytes] = []
    stride, record = 1, b""
    for index, record in enumerate(read_records(path)):
        if index % stride == 0:
            records.append(record)
        if len(records) > _MAX_UPDATE_COUNT:
            records, stride = records[::2], 2 * stride
    if records and records[-1] is not record:
        records.append(record)
    try:
        return [msgspec.json.decode(line, type=Metrics) for line in records]
    except msgspec.DecodeError as error:
        raise ValueError(
            f"The metrics log {path} is corrupt: a line is not a valid record ({error})."
        ) from None


def _render_captioned_svg(caption: str, svg: str) -> str:
    return f"<figure><figcaption>{escape(caption)}</figcaption>{svg}</figure>"


def _render_metric_charts(history: list[Metrics]) -> str:
    points: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    for metrics in history:
        for name, value in select_numeric_metrics(metrics).items():
            points[name].append((metrics["steps"], value))
    elements = []
    for title, keys in _METRICS_BY_CHART_TITLE.items():
        prefix = next((key for key in keys if key[-1] in "_/"), "")
        names = [name for name in points if (name.startswith(prefix) if prefix else name in keys)]
        if series := {name.removeprefix(prefix): points[name] for name in names}:
            elements.append(_render_captioned_svg(title, charts.render_line_chart(series)))
    return "".join(elements)


def _render_card_heatmaps(card_names: list[str], tensors: Tensors) -> str:
    placements = tensors[checkpoint.PLACEMENTS_KEY].numpy()
    fractions = compute_play_fractions(placements, tensors[checkpoint.DECK_PLAY_COUNTS_KEY].numpy())
    return "".join(
        _render_captioned_svg(
            f"{card_names[card_id]} {fraction:.1%}",
            charts.render_arena_heatmap(placements[card_id]),
        )
        for card_id, fraction in sorted(fractions.items(), key=lambda item: -item[1])
    )


def _render_ratings_table(ratings: Ratings) -> str:
    ranking = sorted(ratings.compute_table().items(), key=lambda item: -item[1].elo)
    rows = [
        f"<tr><td>{escape(name)}<td>{elo:.0f}<td>{elo - margin:.0f} to {elo + margin:.0f}"
        for name, (elo, margin) in ranking
    ]
    return f"<table><tr><th>Player<th>Elo<th>95% interval{''.join(rows)}</table>"


def _render_drill_results(run_directory: Path) -> str:
    try:
        opponent = PolicyOpponent.load(run_directory)
        deck = opponent.deck if isinstance(opponent.deck, list) else None
        build_env = EnvFactory(
            engine=opponent.create_engine,
            state_mutator=DrillStateMutator(deck=deck),
            decision_ms=opponent.decision_ms,
        )
        results = run_drills(opponent, build_env, deck=deck)
    except (ValueError, OSError) as error:
        return f"<p>The drills could not be run. {escape(str(error))}</p>"
    rows = [
        f"<tr><td>{escape(drill.about)}"
        f"<td>{result.damage_taken:.0f} ({result.idle_damage_taken:.0f})"
        f"<td>{result.damage_dealt:.0f} ({result.idle_damage_dealt:.0f})"
        f"<td>{result.elixir_spent:.1f}"
        for drill, result in zip(DRILLS, results, strict=True)
    ]
    hand = "the training deck, shuffled" if deck else "each drill's default hand"
    return f"""<p>Mean results with {hand}. The values in parentheses are the baseline of playing no
cards.</p><table><tr><th>Drill<th>Tower damage taken<th>Tower damage dealt<th>Elixir spent
{"".join(rows)}</table>"""


def write_report(run_directory: Path, output_path: Path | None = None) -> Path:
    """Writes the HTML report of a run, and returns the report's path.

    Args:
        run_directory: The directory of the run.
        output_path: The file to write. The default is `report.html` in `run_directory`.

    Raises:
        FileNotFoundError: `run_directory` has no checkpoint.
        ValueError: The newest checkpoint or the metrics log is corrupt.
    """
    if not (checkpoint_path := checkpoint.CheckpointStore(run_directory).find_newest()):
        raise FileNotFoundError(
            f"There is no run in {run_directory}: the directory has no checkpoint."
        )
    data = checkpoint.read_checkpoint_bytes(checkpoint_path)
    state, tensors = checkpoint.decode_checkpoint(data, checkpoint_path)
    history = _read_downsampled_metrics(run_directory / METRICS_FILE)
    totals, title = state.totals, escape(get_run_name(run_directory))
    warnings = history[-1].get("warnings", ()) if history else ()
    page = f"""<!doctype html><meta charset="utf-8"><title>{title}</title>
<style>{_STYLE}</style><h1>{title}</h1>
<p>{totals.steps:,} steps, {totals.battles:,} battles and {totals.ability_activations:,} ability \
activations in {totals.seconds / 60:.1f} minutes of training.</p>
{"".join(f'<p class="warning">{escape(str(warning))}</p>' for warning in warnings)}
<h2>Metrics</h2><section>{_render_metric_charts(history)}</section>
<h2>Cards</h2><p>Each card's percentage of its deck's recent plays, and a heatmap of its placement
positions. The policy's side of the arena is at the bottom.</p>
<section>{_render_card_heatmaps(state.metadata.card_names, tensors)}</section>
<h2>Drills</h2>{_render_drill_results(run_directory)}
<h2>Ratings</h2><p>The scripted opponents have a mean rating of {ANCHOR_ELO:.0f}.</p>
{_render_ratings_table(restore_ratings(state.league))}
"""
    output_path = output_path or run_directory / "report.html"
    return write_atomically(output_path, page.encode(errors="replace"))
