from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.analysis_output import draw
from seadaq.cli.options import JsonFlag
from seadaq.cli.output import print_result
from seadaq.errors import InputError

POINTS = 5


def command(
    bench: Annotated[
        Path | None, typer.Argument(help="A bench file. Default: the paper's actuator.")
    ] = None,
    actuator_type: Annotated[
        str | None, typer.Option("--type", metavar="T", help="fsea, rfsea, tfsea or general.")
    ] = None,
    gear_ratio: Annotated[float | None, typer.Option(metavar="N", help="Another ratio.")] = None,
    locked: Annotated[
        bool, typer.Option("--locked", help="The transfer functions with the load locked.")
    ] = False,
    compare: Annotated[bool, typer.Option("--compare", help="The three types.")] = False,
    sweep_ratio: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LO HI", help="A range of gear ratios.")
    ] = None,
    sweep_split: Annotated[
        bool, typer.Option("--sweep-split", help="Move the ratio from before the spring to behind.")
    ] = False,
    points: Annotated[
        int | None, typer.Option(metavar="COUNT", help=f"In a sweep; {POINTS} if left out.")
    ] = None,
    symbolic: Annotated[bool, typer.Option("--symbolic", help="Formulas, as text.")] = False,
    latex: Annotated[bool, typer.Option("--latex", help="Formulas, as LaTeX.")] = False,
    position_controlled: Annotated[
        bool,
        typer.Option(
            "--position-controlled", help="Formulas for a position servo, a spring and a mass."
        ),
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the three criteria.")
    ] = None,
    to: Annotated[
        Path | None, typer.Option(metavar="FILE.xml", help="Write the joint as a MuJoCo model.")
    ] = None,
    actuator_only: Annotated[
        bool, typer.Option("--actuator-only", help="With --to: no load, for use in a robot.")
    ] = False,
    rigid: Annotated[
        bool, typer.Option("--rigid", help="With --to: one joint, with no spring.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show the model's transfer functions and criteria, compare designs, or export to MuJoCo."""
    if to is not None:
        design_options = {
            "--type": actuator_type is not None,
            "--gear-ratio": gear_ratio is not None,
            "--locked": locked,
            "--compare": compare,
            "--sweep-ratio": sweep_ratio is not None,
            "--sweep-split": sweep_split,
            "--points": points is not None,
            "--symbolic": symbolic,
            "--latex": latex,
            "--position-controlled": position_controlled,
            "--plot": plot is not None,
        }
        if given := [name for name, is_given in design_options.items() if is_given]:
            raise InputError(
                "--to writes the joint as the bench file has it", f"leave out {', '.join(given)}"
            )
        if bench is None:
            raise InputError("--to needs a bench file", f"run `seadaq model BENCH --to {to}`")
        _export(bench, to, actuator_only=actuator_only, rigid=rigid, as_json=as_json)
        return
    if actuator_only or rigid:
        raise InputError("--actuator-only and --rigid belong to an export", "add --to FILE.xml")

    from seadaq.api.designs import compare_designs

    found = compare_designs(
        bench,
        type=actuator_type,
        gear_ratio=gear_ratio,
        locked=locked,
        all_types=compare,
        sweep_ratio=sweep_ratio,
        sweep_split=sweep_split,
        points=POINTS if points is None else points,
    )
    draw(found, plot)
    result, text = found.as_json(), str(found)
    if symbolic or latex or position_controlled:
        from seadaq.model.symbolic import position_controlled_formulas, sea_formulas

        formulas = (
            position_controlled_formulas()
            if position_controlled
            else sea_formulas(found.type, locked=locked)
        )
        result["formulas"] = formulas.as_latex() if latex else formulas.as_text()
        text = "\n".join(result["formulas"])
    print_result(result, text, as_json=as_json, warnings=found.warnings)


def _export(bench: Path, to: Path, *, actuator_only: bool, rigid: bool, as_json: bool) -> None:
    from dataclasses import asdict

    from seadaq.atomic_write import kept_note
    from seadaq.files.mjcf import export_mjcf

    export = export_mjcf(bench, to, actuator_only=actuator_only, rigid=rigid)
    lines = [
        f"wrote {export.path}{kept_note(export.path, export.kept)}",
        f"its timestep is {1e3 * export.timestep:g} ms, "
        f"and the largest safe one is {1e3 * export.largest_timestep:g} ms",
        "left out or approximated:",
        *(f"  {each}" for each in export.left_out),
    ]
    print_result(asdict(export), "\n".join(lines), as_json=as_json, warnings=export.warnings)
