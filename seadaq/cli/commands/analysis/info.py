from pathlib import Path
from typing import Annotated, Any

import typer

from seadaq.cli.options import JsonFlag
from seadaq.cli.output import print_result

_MAX_EVENTS_SHOWN = 20


def command(
    file: Annotated[Path, typer.Argument(help="A recording, which may be damaged.")],
    as_json: JsonFlag = False,
) -> None:
    """Show what a recording contains, and what is missing from it."""
    from seadaq.files.recording.summary import summarise_recording

    summary, warnings = summarise_recording(file)
    lines = [*_overview(summary), "", *_signals(summary["signals"]), *_events(summary["events"])]
    print_result(summary, "\n".join(lines).rstrip(), as_json=as_json, warnings=warnings)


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
