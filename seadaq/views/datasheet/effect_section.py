"""The section on the effects of a real joint: a picture, a size and a cost for each."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.figure import Figure

from seadaq.analysis.effects.result import Evidence
from seadaq.analysis.findings import Findings
from seadaq.analysis.identify.back_emf import back_emf_of
from seadaq.bench.schema import Bench
from seadaq.files.recording.load import Recordings
from seadaq.views.colours import MEASURED, MODEL
from seadaq.views.datasheet.blocks import Block, HtmlTable, Paragraph, Plot
from seadaq.views.plots.figure import WIDTH, add_legend, new_figure
from seadaq.views.text.effects import described_effects
from seadaq.views.text.static import quantity

_CORRECTED_IN = dict.fromkeys(("backlash", "hardening", "asymmetry", "hysteresis"), "spring_torque")
_CORRECTED_IN |= {
    "gravity": "external_torque, and by a gravity element",
    "encoder_skew": "deflection",
    "gear_friction": "a tuned torque loop",
    "load_friction": "nothing",
}
_MOST_POINTS = 1500


def effects(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    units, found = findings.bench.units(), list(described_effects(findings))
    effort = units["spring_torque"]
    pictures = {}
    rows = [
        (
            each.label,
            each.size,
            _cost(each.torque, findings.bench),
            _corrected_in(each.effect, findings.bench),
        )
        for each in found
    ]
    if findings.effects:
        pictures = {each.label: findings.effects.evidence[each.effect] for each in found}
    if current_loop := _current_loop(findings, recordings):
        size = f"{findings.bench.actuator.back_emf_share:.0%} of the motor inertia"
        rows.append(
            ("current loop", size, _cost(current_loop.cost, findings.bench), "tune and check")
        )
        pictures["current loop"] = current_loop
    if not rows:
        return
    yield HtmlTable(rows, ("Effect", "Size, 95%", "Largest torque", "Corrected in"))
    yield Paragraph(
        "Each effect improved the prediction of data that was left out of the fit. Its torque is "
        "the most that it adds at the output in these recordings. The dots are what the model "
        "leaves unexplained without that one effect."
    )
    yield from map(Paragraph, _ranges(findings))
    for label, evidence in pictures.items():
        unit = units.get(evidence.against, "rad/s²")
        caption = f"{label.capitalize()}: its torque, and what is unexplained without it"
        yield Plot(_plot_evidence(evidence, unit, effort), caption, label.partition(" over ")[0])


def _cost(torque: float, bench: Bench) -> str:
    shown = quantity(torque, bench.units()["spring_torque"], digits=2)
    return f"{shown}, {torque / bench.full_torque:.2%} of full torque"


def _corrected_in(effect: str, bench: Bench) -> str:
    if effect in _CORRECTED_IN:
        return _CORRECTED_IN[effect]
    place = effect.removesuffix("_encoder_error")
    return (
        "every angle" if bench.sensing.error_of(place) else "nothing: the encoder is not absolute"
    )


def _ranges(findings: Findings) -> Iterator[str]:
    actuator, units = findings.bench.actuator, findings.bench.units()
    if actuator.hardening or actuator.asymmetry:
        reach = quantity(findings.bench.spring_range, units["deflection"], digits=3)
        yield f"The spring's shares hold at a deflection of {reach}, the largest that was measured."
    if actuator.gravity_torque:
        yield f"The arm hangs at {actuator.hangs_at:.3f} rad from the zero."
    if error := findings.bench.sensing.load_encoder_error:
        yield f"The load encoder is corrected over the {error.span:.3g} rad that it has turned."


def _current_loop(findings: Findings, recordings: Recordings) -> Evidence | None:
    """What the motor's measured torque lacks of its command, in the newest sweep."""
    if not (findings.responses and findings.bench.actuator.back_emf_share):
        return None
    recording = recordings[[*findings.responses][-1]]
    return back_emf_of(recording).evidence(recording, _MOST_POINTS)


def _plot_evidence(evidence: Evidence, unit: str, effort: str) -> Figure:
    figure, axes = new_figure(size=(WIDTH, 3.0))
    # As an image, since thousands of dots make a vector figure large and slow.
    dots: Mapping[str, object] = {"linestyle": "none", "marker": ".", "rasterized": True}
    if np.isfinite(evidence.unexplained).any():
        axes.plot(
            evidence.position, evidence.unexplained, color=MEASURED, ms=3, label="measured", **dots
        )
    axes.plot(evidence.position, evidence.modelled, color=MODEL, ms=1.5, label="model", **dots)
    low, high = evidence.modelled.min(), evidence.modelled.max()
    axes.set_ylim(low - 0.6 * (high - low) - 1e-12, high + 0.6 * (high - low) + 1e-12)
    axes.set_xlabel(f"{evidence.against.replace('_', ' ')} ({unit})")
    axes.set_ylabel(f"effect on the output ({effort})")
    add_legend(axes)
    return figure
