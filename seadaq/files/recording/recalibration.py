"""A recording as it would have been under another calibration."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seadaq.bench.calibration import apply_calibration, load_calibration, refuse_unsuitable
from seadaq.bench.loading import uncalibrated_bench
from seadaq.bench.validation import validate_bench
from seadaq.errors import InputError
from seadaq.files.mcap.reader import RowChunk
from seadaq.loop.replay import Replay

Item = RowChunk | dict[str, Any]


def recalibrated(items: Iterator[Item], setup: dict[str, Any], path: Path) -> Iterator[Item]:
    """Changes `setup` at once, and the rows as they pass."""
    calibration, text = load_calibration(path)
    recorded = validate_bench(setup.get("bench") or {}, "the recording's bench")
    config = uncalibrated_bench(setup.get("bench_text"), recorded)
    refuse_unsuitable(config, calibration, str(path))
    bench = apply_calibration(config, calibration, str(path))
    changes = {"bench": bench.model_dump(mode="json"), "calibration_text": text}
    setup |= changes
    replay = Replay(bench, setup.get("zero"))

    def redone() -> Iterator[Item]:
        has_zero = bool(setup.get("zero"))
        for item in items:
            if isinstance(item, RowChunk):
                yield RowChunk(item.first, replay.redo(item.rows))
                continue
            if item["kind"] == "setup":
                item |= changes
                replay.set_zero(item.get("zero"))
                has_zero |= bool(item.get("zero"))
            yield item
        if not has_zero:
            raise InputError("the recording has no zero, so no calibration applies to its counts")

    return redone()
