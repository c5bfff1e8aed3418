"""A plant's criteria and transfer functions, as JSON and as text."""

from typing import Any

from seadaq.model.plant import Plant
from seadaq.model.transfer import OUTPUTS, SOURCES, criteria, resonances, transfer_function


def design_json(plant: Plant) -> dict[str, Any]:
    return {
        "gear_ratio": plant.gear_ratio,
        "alpha": plant.alpha,
        "beta": plant.beta,
        **resonances(plant)._asdict(),
        "dc": {name: each.dc_gain for name, each in criteria(plant)._asdict().items()},
    }


def transfer_functions_json(plant: Plant, locked: bool) -> list[dict[str, Any]]:
    return [
        {"output": output, "source": source}
        | vars(transfer_function(plant, output, source, locked=locked))
        for source in SOURCES
        for output in OUTPUTS
    ]


def design_table(figures: list[dict[str, Any]]) -> list[str]:
    width = max(len(each["name"]) for each in figures)
    lines = [
        f"{'':<{width}}{'resonance':>11}{'antiresonance, Hz':>24}{'at DC, in SI units':>34}",
        f"{'':<{width}}{'Hz':>11}{'compliance':>14}{'motor':>10}"
        f"{'force sensitivity':>20}{'compliance':>12}{'transmissibility':>18}",
    ]
    for each in figures:
        sensitivity, compliance, transmissibility = each["dc"].values()
        lines.append(
            f"{each['name']:<{width}}{each['resonance_hz']:11.5g}"
            f"{each['compliance_antiresonance_hz']:14.5g}{each['motor_antiresonance_hz']:10.5g}"
            f"{sensitivity:20.5g}{compliance:12.5g}{transmissibility:18.5g}"
        )
    return lines


def transfer_function_text(function: dict[str, Any]) -> str:
    def polynomial(coefficients: tuple[float, ...]) -> str:
        powers = ("", " s", " s²", " s³", " s⁴")[: len(coefficients)][::-1]
        scaled = (value / function["denominator"][0] for value in coefficients)
        terms = (f"{c:.5g}{power}" for c, power in zip(scaled, powers, strict=True) if c)
        return " + ".join(terms).replace("+ -", "- ").removeprefix("1 ")

    top, bottom = polynomial(function["numerator"]), polynomial(function["denominator"])
    ratio = f"({top}) / ({bottom})" if top else "0"
    return f"  {function['output']} / {function['source']} = {ratio}"
