"""The table of deck-versus-deck scores, formatted as text or as SVG."""

from typing import NamedTuple

from royalegym import MatchResult
from royalelearn.reports import charts


class MatchupTable(NamedTuple):
    """The result of `royalelearn matchups`: each deck's score against each other deck."""

    decks: list[str]
    """The deck names, in descending order of overall score."""
    results: dict[tuple[str, str | None], MatchResult]
    """The results by (deck, opposing deck). The opposing deck `None` means all other decks."""
    title: str
    footnotes: list[str]
    """One line per custom deck, with the deck's generated name and its cards."""

    def _get_row_results(self, deck: str) -> list[MatchResult | None]:
        return [self.results.get((deck, opposing_deck)) for opposing_deck in (*self.decks, None)]

    def format_text(self) -> str:
        """Returns the table as aligned text, with a score line and an interval line per deck."""
        rows = [["", *self.decks, "all"]]
        for deck in self.decks:
            results = self._get_row_results(deck)
            cells = [_format_result(result) if result else ("-", "") for result in results]
            scores, intervals = zip(*cells, strict=True)
            rows += [[deck, *scores], ["", *intervals]]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
        return "\n".join([self.title, *lines, *self.footnotes])

    def render_svg(self) -> str:
        """Returns the table as SVG. A score is bold if its confidence interval excludes 0.5."""
        rows = {
            deck: [
                _create_cell(result) if result else None for result in self._get_row_results(deck)
            ]
            for deck in self.decks
        }
        return charts.render_table(self.title, [*self.decks, "all"], rows, self.footnotes)


def _format_result(result: MatchResult) -> tuple[str, str]:
    return f"{result.score_rate:.2f}", "{:.2f}-{:.2f}".format(*result.interval)


def _create_cell(result: MatchResult) -> charts.TableCell:
    return charts.TableCell(*_format_result(result), 2 * result.score_rate - 1, bool(result.better))
