"""A bench tool for series elastic actuators. The public API is what this module exports."""

import importlib
from typing import TYPE_CHECKING, Any

from seadaq.errors import AnalysisError, DaemonError, DeviceError, InputError, SeadaqError
from seadaq.version import __version__ as __version__

if TYPE_CHECKING:
    from seadaq import model
    from seadaq.api.checking import check
    from seadaq.api.comparison.table import compare
    from seadaq.api.cycles import measure_cycles
    from seadaq.api.daemon import start_daemon
    from seadaq.api.datasheet import report
    from seadaq.api.designs import compare_designs
    from seadaq.api.efficiency import fit_efficiency
    from seadaq.api.frf import estimate_frf
    from seadaq.api.identification import identify
    from seadaq.api.recordings import export_recording, recover_recording
    from seadaq.api.spring import fit_spring
    from seadaq.api.step import measure_step
    from seadaq.api.tuning import tune
    from seadaq.files.bench import load_bench
    from seadaq.files.mjcf import export_mjcf
    from seadaq.files.recording.load import load_recording
    from seadaq.sim.simulator import Simulator
    from seadaq.stream.client import Client
    from seadaq.stream.live import live_samples

__all__ = [
    "AnalysisError",
    "Client",
    "DaemonError",
    "DeviceError",
    "InputError",
    "SeadaqError",
    "Simulator",
    "check",
    "compare",
    "compare_designs",
    "estimate_frf",
    "export_mjcf",
    "export_recording",
    "fit_efficiency",
    "fit_spring",
    "identify",
    "live_samples",
    "load_bench",
    "load_recording",
    "measure_cycles",
    "measure_step",
    "model",
    "recover_recording",
    "report",
    "start_daemon",
    "tune",
]

# Imported on first use, since `seadaq stop` must not wait for SciPy.
_HOMES = {
    "Client": "stream.client",
    "Simulator": "sim.simulator",
    "check": "api.checking",
    "compare": "api.comparison.table",
    "compare_designs": "api.designs",
    "estimate_frf": "api.frf",
    "export_mjcf": "files.mjcf",
    "export_recording": "api.recordings",
    "fit_efficiency": "api.efficiency",
    "fit_spring": "api.spring",
    "identify": "api.identification",
    "live_samples": "stream.live",
    "load_bench": "files.bench",
    "load_recording": "files.recording.load",
    "measure_cycles": "api.cycles",
    "measure_step": "api.step",
    "recover_recording": "api.recordings",
    "report": "api.datasheet",
    "start_daemon": "api.daemon",
    "tune": "api.tuning",
}


def __getattr__(name: str) -> Any:
    if name == "model":
        return importlib.import_module("seadaq.model")
    if name not in _HOMES:
        raise AttributeError(f"module 'seadaq' has no attribute {name!r}")
    return getattr(importlib.import_module(f"seadaq.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
