"""Notices that the bench file has been edited under a running daemon, which does not reload it."""

from typing import Any

from seadaq.analysis.design.precheck import Problem
from seadaq.bench.loading import BenchFile
from seadaq.bench.schema import Bench
from seadaq.bench.tables.section import dotted_items
from seadaq.errors import InputError
from seadaq.files.bench import read_bench_file

_IRRELEVANT = {"name", "calibration", "endpoints", "sim", "controllers", "experiments"}
_MAX_LISTED = 3


class EditWatcher:
    def __init__(self, file: BenchFile) -> None:
        self._path = file.path
        # `file.bench` also has the command line's values, so it cannot be compared with the file.
        self._at_start = read_bench_file(file.path).bench if file.path.is_file() else None

    def check(self, live: Bench, controller: str | None, experiment: str = "") -> list[Problem]:
        """A problem if the file has an edit that affects this demand and is not live."""
        if self._at_start is None or not self._path.exists():
            return []
        remedy = "restart the daemon, or give it the new value with `seadaq set`"
        try:
            edited = read_bench_file(self._path).bench
        except InputError as error:
            return [Problem(f"the bench file has changed since the daemon read it: {error}")]
        at_start, in_file, running = (
            _relevant_keys(bench, controller, experiment)
            for bench in (self._at_start, edited, live)
        )
        stale = [
            f"{key} is now {in_file.get(key, 'left out')}, and the daemon has "
            f"{running.get(key, 'none')}"
            for key in at_start | in_file
            if in_file.get(key) not in (at_start.get(key), running.get(key))
        ]
        if not stale:
            return []
        listed = "; ".join(stale[:_MAX_LISTED])
        return [Problem(f"{self._path} has changed since the daemon read it: {listed}: {remedy}")]


def _relevant_keys(bench: Bench, controller: str | None, experiment: str) -> dict[str, Any]:
    table = bench.model_dump(exclude=_IRRELEVANT, exclude_none=True)
    used = {"controllers": {controller or ""}, "experiments": {experiment}}
    return dict(dotted_items(table | bench.model_dump(include=used, exclude_none=True)))
