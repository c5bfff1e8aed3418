"""What all results can do: print, show in a notebook, and draw themselves."""

import html
import os
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

from seadaq.analysis.screening.flaw import Flaw
from seadaq.json_values import jsonable
from seadaq.views.text.static import aligned
from seadaq.views.text.user_text import one_line

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from seadaq.views.plots.figure import ShowableFigure

_REPR_ROWS, _REPR_LENGTH = 2, 120


class ResultTable(NamedTuple):
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()


class Result:
    """`str(result)` is what its command prints, and a notebook shows it as a table."""

    warnings: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        """What the command prints with `--json`, without the warnings."""
        return dict(jsonable(self._figures()))

    def plot(self) -> "Figure":
        """A Matplotlib figure. A notebook shows it, and its `show()` opens a window."""
        from seadaq.views.plots.flaws import add_flaw_panels

        add_flaw_panels(figure := self._draw(), getattr(self, "flaws", ()))
        return figure

    def save_figure(self, path: str | os.PathLike[str]) -> Path:
        """Write the plot at a journal's column width, as .pdf, .svg or .png.

        Returns
        -------
        pathlib.Path
            NAME.points.csv beside it, which holds its data.
        """
        return cast("ShowableFigure", self._draw()).save_for_paper(path)

    def _figures(self) -> dict[str, Any]:
        raise NotImplementedError

    def _table(self) -> ResultTable:
        raise NotImplementedError

    def _draw(self) -> "Figure":
        raise NotImplementedError

    def _summary(self) -> str:
        return ", ".join(" ".join(row[:2]) for row in self._table().rows[:_REPR_ROWS])

    def __str__(self) -> str:
        return aligned([(row[0], "  ".join(row[1:])) for row in self._table().rows])

    def __repr__(self) -> str:
        count = len(self.warnings)
        warnings = f"; {count} warning{'s' * (count > 1)}" if count else ""
        return f"<{type(self).__name__}: {one_line(self._summary(), _REPR_LENGTH)}{warnings}>"

    def _repr_html_(self) -> str:
        def tagged(tag: str, texts: Iterable[str]) -> str:
            style = "text-align: left"
            return "".join(f'<{tag} style="{style}">{html.escape(text)}</{tag}>' for text in texts)

        rows, header = self._table()
        head = f"<thead><tr>{tagged('th', header)}</tr></thead>" if header else ""
        body = "".join(f"<tr>{tagged('th', row[:1])}{tagged('td', row[1:])}</tr>" for row in rows)
        warnings = tagged("p", (f"warning: {warning}" for warning in self.warnings))
        # These classes keep a notebook from reading $ as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table>{head}<tbody>{body}</tbody>'
            f"</table>{warnings}</div>"
        )

    @classmethod
    def _of(
        cls, found: Any, warnings: Iterable[str] = (), flaws: Sequence[Flaw] = (), **more: Any
    ) -> Self:
        """From the dataclass that it extends. `warnings` and `flaws` go before that one's own."""
        values = {field.name: getattr(found, field.name) for field in fields(found)}
        values["warnings"] = tuple(dict.fromkeys([*warnings, *map(str, flaws), *found.warnings]))
        if flaws:
            values["flaws"] = (*flaws, *values.get("flaws", ()))
        return cls(**values | more)


def with_flaws(figures: dict[str, Any], flaws: Sequence[Flaw]) -> dict[str, Any]:
    return figures | {"flaws": [flaw.as_json() for flaw in flaws]}
