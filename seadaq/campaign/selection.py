"""Which recordings belong in one report."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from seadaq.analysis.calibration.pooling import Disagreement, find_copies
from seadaq.analysis.findings import Note
from seadaq.bench.calibration_basis import (
    EFFICIENCY_KEYS,
    STIFFNESS_AGREEMENT,
    basis_of,
    changed_values,
)
from seadaq.bench.loading import uncalibrated_bench
from seadaq.bench.schema import Bench
from seadaq.errors import InputError
from seadaq.files.recording.load import Recording, load_recording

MAX_RECORDINGS = 256
_UNFINISHED = {
    "fault": "it ended in a fault, so it was not analysed",
    "stopped": "it was stopped early, so its results use only a part of the experiment",
    None: "its end is missing, so its results use only a part of the experiment",
}


def recordings_in(folder: Path) -> list[Path]:
    """The recordings in `folder`. Of a split one, only the first part, which loads the others."""
    return sorted(file for file in folder.glob("*.mcap") if not re.search(r"\.part\d+$", file.stem))


def load_recordings(paths: Sequence[Path | Recording]) -> tuple[dict[str, Recording], list[Note]]:
    """By name, oldest first, without copies, and only those of the newest one's actuator."""
    loaded, notes = _readable(paths)
    for experiment in {recording.experiment_name for recording in loaded}:
        # The recording of a fault repeats an experiment's rows, but is not analysed.
        same = {each: each.rows for each in loaded if each.experiment_name == experiment}
        for copy, original in find_copies(same).items():
            loaded.remove(copy)
            text = f"{copy.path} repeats the rows of {original.path}: it was left out"
            notes.append(Note("recordings", "", text))
    loaded.sort(key=lambda recording: recording.started)
    stems = [recording.path.stem for recording in loaded]
    recordings = {}
    for recording in loaded:
        stem = recording.path.stem
        name, texts = stem if stems.count(stem) == 1 else str(recording.path), recording.warnings
        if difference := _difference(recording, loaded[-1]):
            texts = (f"its actuator is not that of {stems[-1]} ({difference}): it was left out",)
        else:
            recordings[name] = recording
            warned = (event for event in recording.events if event["kind"] == "warning")
            texts += tuple(str(event.get("message")) for event in warned)
            if recording.experiment is not None and recording.outcome in _UNFINISHED:
                texts += (_UNFINISHED[recording.outcome],)
        notes += [Note("recordings", name, text) for text in texts]
    return recordings, notes


def without_conflicts(
    recordings: Mapping[str, Recording], disagreement: Disagreement
) -> tuple[dict[str, Recording], list[Note]]:
    """Leave out each conflicting recording, and its folder too if the other is elsewhere."""
    kept, notes = dict(recordings), []
    for conflict in disagreement.conflicts:
        folder, other = (_folder(recordings[name]) for name in (conflict.name, conflict.reference))
        names = [
            name
            for name, recording in kept.items()
            if name == conflict.name or _folder(recording) == folder != other
        ]
        kept = {name: recording for name, recording in kept.items() if name not in names}
        if names:
            text = f"left out, since {conflict}. Make a separate report for each actuator"
            notes.append(Note("recordings", ", ".join(names), text))
    return kept, notes


def bench_from_file(recording: Recording) -> Bench:
    """The bench as in its file, with no calibration and no live change."""
    return uncalibrated_bench(recording.setup.get("bench_text"), recording.bench)


def _folder(recording: Recording) -> Path:
    return recording.path.resolve().parent


def _readable(paths: Sequence[Path | Recording]) -> tuple[list[Recording], list[Note]]:
    if len(paths) > MAX_RECORDINGS:
        raise InputError(f"{len(paths)} recordings are over a report's limit of {MAX_RECORDINGS}")
    loaded, errors = [], []
    for path in dict.fromkeys(paths):
        try:
            recording = path if isinstance(path, Recording) else load_recording(path)
            _ = recording.bench, recording.experiment  # these raise if a newer seadaq wrote them
            loaded.append(recording)
        except InputError as error:
            errors.append(error)
    if not loaded:
        raise errors[0] if errors else InputError("there is no recording to analyse")
    return loaded, [Note("recordings", "", f"{error}. It was left out") for error in errors]


def _difference(old: Recording, new: Recording) -> str | None:
    return other_actuator(old, bench_from_file(new), is_simulated=bool(new.setup.get("simulated")))


def other_actuator(old: Recording, config: Bench, *, is_simulated: bool) -> str | None:
    """The first difference between its bench file and `config` that shows another actuator."""
    # Use the files' values, since a run that tunes itself changes its stiffness halfway.
    before, after = bench_from_file(old).actuator, config.actuator
    if (before.type, before.output, before.gearing) != (after.type, after.output, after.gearing):
        return "another type or gearing"
    if bool(old.setup.get("simulated")) != is_simulated:
        return "only one is simulated"
    both_measured = before.stiffness_source == after.stiffness_source == "measured"
    if both_measured and abs(before.stiffness / after.stiffness - 1) > STIFFNESS_AGREEMENT:
        return f"a measured stiffness of {before.stiffness:g} against {after.stiffness:g}"
    wiring = {
        key: value for key, value in basis_of(old.bench).items() if key not in EFFICIENCY_KEYS
    }
    other_encoders = "other encoders" if old.bench.encoders != config.encoders else None
    return next(changed_values(wiring, config), other_encoders)
