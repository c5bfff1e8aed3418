"""The commands that inspect or copy a recording."""

from pathlib import Path
from typing import Annotated, Any

import typer

from seadaq.cli.options import JsonFlag
from seadaq.cli.output import print_result
from seadaq.views.text.user_text import one_line

_MAX_EVENTS_SHOWN = 20


def info(
    file: Annotated[Path, typer.Argument(help="A recording, which may be damaged.")],
    as_json: JsonFlag = False,
) -> None:
    """Show what a recording contains, and what is missing from it."""
    from seadaq.files.recording.summary import summarise_recording

    summary, warnings = summarise_recording(file)
    lines = [*_overview(summary), "", *_signals(summary["signals"]), *_events(summary["events"])]
    print_result(summary, "\n".join(lines).rstrip(), as_json=as_json, warnings=warnings)


def export(
    file: Annotated[Path, typer.Argument(help="A recording.")],
    to: Annotated[Path, typer.Option(metavar="OUT", help="Ends in .csv, .mat or .parquet.")],
    calibration: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Redo the angles and torques with this one.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Copy a recording's signals to CSV, MAT or Parquet, in SI units."""
    from seadaq.atomic_write import kept_note
    from seadaq.files.export import export_recording

    scan, kept = export_recording(file, to, calibration)
    result = {"file": to, "kept": kept, "rows": scan.rows, "lost": scan.lost}
    text = f"wrote {scan.rows:,} rows to {to}{kept_note(to, kept)}"
    print_result(result, text, as_json=as_json, warnings=scan.warnings)


def recover(
    file: Annotated[Path, typer.Argument(help="A recording that is cut short or damaged.")],
    to: Annotated[
        Path | None, typer.Option(metavar="OUT.mcap", help="Default: NAME-recovered.mcap.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Copy the intact data of a damaged recording to a valid file that other programs can open."""
    from seadaq.files.recording.recovery import recover_recording

    valid, scan = recover_recording(file, to)
    if valid == file:
        text = f"{file} is intact, with {scan.rows:,} rows: there is nothing to recover"
    else:
        text = f"recovered {scan.rows:,} rows ({scan.duration:.3f} s) to {valid}"
    # Leave out each warning's remedy, which is to run this command.
    warnings = [getattr(each, "cause", each) for each in scan.warnings]
    result = {"file": valid, "rows": scan.rows, "lost": scan.lost}
    print_result(result, text, as_json=as_json, warnings=warnings)


def _overview(summary: dict[str, Any]) -> list[str]:
    definition = summary["definition"] or {}
    played = f"{summary['experiment']} ({definition.get('kind')}, {definition.get('fixture')})"
    parts = summary["parts"]
    rate = f" at {summary['rate']:,} Hz" if summary["rate"] else ""
    fields = {
        "recording": f"{parts[0]}" + f", in {len(parts)} parts" * (len(parts) > 1),
        "bench": f"{summary['name']}" + " (simulated)" * bool(summary["simulated"]),
        "started": summary["started"],
        "experiment": played if summary["experiment"] else "none",
        **({"note": one_line(str(definition["note"]))} if definition.get("note") else {}),
        "outcome": summary["outcome"] or "unknown: its end is missing",
        "rows": f"{summary['rows']:,} in {summary['duration']:.3f} s{rate}",
        **{key: f"{summary[key]:,}" for key in ("lost", "late", "saturated")},
    }
    return [f"{key:<11} {value}" for key, value in fields.items()]


def _signals(signals: dict[str, dict[str, Any]]) -> list[str]:
    lines = [
        f"{name:<17} {signal['min']:>11.5g} {signal['max']:>11.5g}  {signal['unit']}"
        for name, signal in signals.items()
    ]
    return [f"{'signal':<17} {'min':>11} {'max':>11}  unit", *lines, ""] if lines else []


def _events(events: list[dict[str, Any]]) -> list[str]:
    """The last ones, which say how the recording ended."""
    earlier = len(events) - _MAX_EVENTS_SHOWN
    lines = [f"{earlier:,} earlier events are listed by --json"] if earlier > 0 else []
    for event in events[-_MAX_EVENTS_SHOWN:]:
        time = "" if event.get("time") is None else f"{event['time']:.3f} s"
        lines.append(f"{time:>11}  {event['kind']}: {event.get('message', '')}")
    return lines
