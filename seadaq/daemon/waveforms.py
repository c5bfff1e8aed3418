"""The table that a multisine or a file experiment plays."""

from seadaq.arrays import Floats
from seadaq.bench.loading import BenchFile
from seadaq.bench.tables.experiments import Experiment, Waveform
from seadaq.child import call_in_child


def table_and_warnings(experiment: Experiment, file: BenchFile) -> tuple[Floats | None, list[str]]:
    """The table is None for a kind that has none."""
    rate = file.bench.device.rate
    if isinstance(experiment, Waveform):
        from seadaq.files.waveform import read_waveform

        # Parsing a long file holds the GIL, and the thread that answers `stop` needs it.
        unit = file.bench.units(experiment.excite)["excitation"]
        return call_in_child(read_waveform, file.locate(experiment.file), experiment, rate, unit)
    return experiment.table(rate), []
