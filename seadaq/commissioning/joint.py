"""The joint as the steps see it: they play experiments on it, and keep the good recordings."""

from seadaq.arrays import Rows
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Experiment
from seadaq.commissioning.folder import Folder
from seadaq.files.recording.load import Recording
from seadaq.session import Session


class Joint:
    def __init__(self, session: Session, folder: Folder) -> None:
        self.session, self._folder = session, folder
        self.last: Recording | None = None
        """Also if it ended in a fault."""

    @property
    def bench(self) -> Bench:
        return self.session.bench

    def probe(self, experiment: Experiment, name: str, *, stay_armed: bool = True) -> Rows:
        """Staying armed skips the wait for standstill, which a lightly damped joint never ends."""
        self.last = None
        self.last = self.session.run(experiment, name, stay_armed=stay_armed, check=False)
        if self.session.runs[-1].reason:
            failure, option = self.session.runs[-1].failure(), " with --reset"
            again = f"Run this command again{option * bool(self.session.fault_cause)} to go on"
            raise type(failure)(f"{failure}. {again}")
        return self.last.rows

    def keep(self, recording: Recording | None, name: str) -> None:
        assert recording is not None
        self._folder.keep(recording.path, name)
