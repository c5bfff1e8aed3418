"""`identify`, which `seadaq identify` calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from seadaq.analysis.identify import estimate
from seadaq.analysis.identify.dataset import Dataset, make_dataset
from seadaq.analysis.identify.files import identify_files, identify_recordings
from seadaq.analysis.identify.result import Identification
from seadaq.api import sources
from seadaq.api.result import Result, ResultTable, with_flaws
from seadaq.bench.signals import signal_units
from seadaq.errors import InputError
from seadaq.files.importers.table import Table
from seadaq.files.importers.units import quantity_of
from seadaq.model.plant import gearing
from seadaq.views.text.identify import describe_identification, identification_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POSITIONS = ("angle", "length")


@dataclass(frozen=True, repr=False)
class IdentificationResult(Result, Identification):
    """`parameters`, `frequencies` and `extras` have each value with its `std` and `interval`."""

    units: Mapping[str, str] = field(default_factory=signal_units)
    """Of the signals."""

    def _figures(self) -> dict[str, Any]:
        return with_flaws(Identification.as_json(self), self.flaws)

    def to_control(
        self, output: str = "deflection", source: str = "motor_torque", *, locked: bool = False
    ) -> Any:
        """The continuous linear model as python-control's `TransferFunction`, without `delay`.

        The arguments are those of `seadaq.model.transfer_function`.
        """
        return self.plant.to_control(output, source, locked=locked)

    def __str__(self) -> str:
        return describe_identification(self, self.units)

    def _table(self) -> ResultTable:
        return ResultTable(identification_rows(self, self.units))

    def _summary(self) -> str:
        return f"{super()._summary()}, in {self.torque_reference} torque"

    def _draw(self) -> "Figure":
        from seadaq.views.plots.frf import plot_identification

        return plot_identification(self)


def identify(
    *data: sources.File | Sequence[sources.File] | ArrayLike | None,
    command: str | ArrayLike | None = None,
    motor: str | ArrayLike | None = None,
    load: str | ArrayLike | None = None,
    rate: float | None = None,
    time: Any = None,
    type: str | None = None,
    gear_ratio: float | None = None,
    period: float | None = None,
    band: tuple[float, float] | None = None,
    deflection: Any = None,
    reference: Any = None,
) -> IdentificationResult:
    """Fit the inertias, dampings, stiffness, friction and delay to a measured motion.

    Call it as ``identify(recording)``, with a list of recordings or paths, or with arrays as
    ``identify(command, motor, load, rate=1000)``. A locked load is detected automatically. The
    values are in the unit of `command`, unless a staircase or a calibration gives the efficiency.

    Parameters
    ----------
    command : str or array_like
        The motor torque in Nm, or a current. Each value holds until the next sample.
    motor, load : str or array_like
        The angles in rad, each at its own shaft. `load` is optional for an FSEA.
    rate, time : float; str or array_like
        The sample rate in Hz, or the time of each sample in s. Give one of them.
    type : {"fsea", "rfsea", "tfsea"}, optional
        The default is the recording's, or else "fsea".
    gear_ratio : float, optional
        The motor angle over the load angle. The default is the recording's, or else 1.
    period : float, optional
        The period in s of an excitation that repeats.
    band : (float, float), optional
        The frequencies to fit, in Hz. By default, those where the command has power.
    deflection : str or array_like, optional
        The spring's deflection in rad, in place of `load`.
    reference : str or array_like, optional
        The signal that was injected into a closed loop.

    Returns
    -------
    IdentificationResult
        Each parameter with its interval, the quality of the fit, `plot()` and `to_control()`.

    Raises
    ------
    InputError
        If an argument is invalid.
    AnalysisError
        If the data gives no model, for example with a wrong sign or without a resonance.
    """
    signals = {"command": command, "motor": motor, "load": load}
    files, given = sources.split_arguments(data, signals, required=2, several_files=True)
    others = {"deflection": deflection, "reference": reference, "time": time}
    options: dict[str, Any] = others | {"rate": rate, "period": period}
    if not files:
        sources.refuse_without_file(**others)
        options |= {"type": type or "fsea", "gear_ratio": 1.0 if gear_ratio is None else gear_ratio}
        return IdentificationResult._of(estimate.identify(*given, band=band, **options))
    options |= dict(zip(signals, given, strict=True))
    if options["load"] and deflection:
        raise InputError("give --load or --deflection, not both")
    tables, warnings = sources.load_distinct(files)
    recordings = [table.recording for table in tables if table.recording is not None]
    is_default = all(option is None for option in (*options.values(), type, gear_ratio))
    if len(recordings) == len(tables) and is_default:
        found = identify_recordings(recordings, band)
    else:
        actuator = recordings[0].bench.actuator if recordings else None
        kind = (type or (actuator.type if actuator else "fsea")).lower()
        if actuator and kind == actuator.type and gear_ratio is None:
            alpha_beta = actuator.gearing
        else:
            ratio = actuator.ratio if actuator else 1.0
            alpha_beta = gearing(kind, ratio if gear_ratio is None else gear_ratio)
        datasets = {str(each.path): _dataset(each, options, alpha_beta, band) for each in tables}
        found = identify_files(datasets, kind, alpha_beta)
    units = recordings[0].bench.units() if recordings else _stated_units(tables[0], options)
    warnings += [warning for table in tables for warning in table.warnings]
    return IdentificationResult._of(found, warnings, units=units)


def _dataset(
    table: Table,
    options: Mapping[str, Any],
    alpha_beta: tuple[float, float],
    band: tuple[float, float] | None,
) -> Dataset:
    command, motor = options["command"], options["motor"]
    second, reference = options["load"] or options["deflection"], options["reference"]
    if table.recording is not None:
        command, motor = command or "torque_applied", motor or "motor_angle"
        second = second or "load_angle"
    table.require_columns({"--command": command, "--motor": motor})
    if second == motor:
        raise InputError(f"the motor and the load are both '{motor}': they need an encoder each")
    experiment = table.recording.experiment if table.recording is not None else None
    return make_dataset(
        table.column(command),
        table.column(motor, needs=_POSITIONS),
        None if second is None else table.column(second, needs=_POSITIONS),
        deflection_gearing=alpha_beta if options["deflection"] else None,
        reference=None if reference is None else table.column(reference),
        time=table.times(options["time"], options["rate"]),
        locked=None if experiment is None else experiment.fixture == "locked",
        period=options["period"],
        band=band,
        name=table.path.name,
    )


def _stated_units(table: Table, options: Mapping[str, Any]) -> dict[str, str]:
    def is_length(name: str) -> bool:
        return quantity_of(table.unit(name)) == "length"

    if not is_length(options["load"] or options["deflection"] or options["motor"]):
        return signal_units()
    motor = "m" if is_length(options["motor"]) else "rad"
    return signal_units(linear=True, deflection="m") | {"motor_angle": motor}
