"""The datasheet's plots as files for a paper."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from seadaq.analysis.findings import Findings
from seadaq.atomic_write import write_file
from seadaq.errors import InputError
from seadaq.files.recording.load import Recordings
from seadaq.files.spreadsheet import write_csv
from seadaq.views.datasheet.blocks import Plot
from seadaq.views.datasheet.page import SECTIONS, blocks_of
from seadaq.views.plots.figure import FORMATS
from seadaq.views.plots.paper import save_for_paper
from seadaq.views.text.specifications import Specification
from seadaq.views.text.user_text import one_line

_LONGEST_NAME, _MOST_NAMES = 60, 3


def datasheet_plots(findings: Findings, recordings: Recordings) -> Iterator[Plot]:
    """Each with a name of its own, which is safe for a file and for LaTeX."""
    taken: set[str] = set()
    for anchor, _, contents in SECTIONS:
        for block in blocks_of(contents(findings, recordings)):
            if isinstance(block, Plot):
                words = dict.fromkeys(re.findall(r"[A-Za-z0-9_]+", f"{anchor} {block.name}"))
                stem = "-".join(words).lower()[:_LONGEST_NAME]
                names = (stem + f"-{number}" * (number > 1) for number in itertools.count(1))
                taken.add(name := next(each for each in names if each not in taken))
                yield block._replace(name=name)


def check_format(kind: object) -> str:
    if (name := str(kind).lower()) not in FORMATS:
        raise InputError(f"figures cannot be '{kind!s:.20}': use {', '.join(FORMATS)}")
    return name


def write_figures(
    plots: Iterable[Plot], folder: Path, kind: str, simulated: bool, captions: str = "captions.txt"
) -> tuple[list[Path], list[str]]:
    """Each plot with its data, and one file with all captions. A warning names the kept files."""
    paths, lines, kept = [], [], []
    for plot in plots:
        paths.append(folder / f"{plot.name}.{check_format(kind)}")
        kept += save_for_paper(plot.figure, paths[-1], paths[-1].with_suffix(".csv"))
        lines.append(f"{plot.name}: {one_line(plot.caption)}.{' Simulated.' * simulated}\n")
    kept += filter(None, [write_file(folder / captions, "".join(lines))])
    names = ", ".join(each.name for each in kept[:_MOST_NAMES])
    more = f" and {len(kept) - _MOST_NAMES} more" * (len(kept) > _MOST_NAMES)
    return paths, [f"earlier files in {folder} are kept as {names}{more}"] * bool(kept)


def write_specifications(
    stated: Mapping[str, Specification], path: Path, simulated: bool
) -> Path | None:
    header = ("figure", "value", "low", "high", "unit", "conditions", "simulated")
    rows = (
        (key, each.value, *each.interval, each.unit, each.conditions, simulated)
        for key, each in stated.items()
    )
    return write_csv(path, header, rows)
