"""The datasheet's analysis of staircases, for the commands that analyse them alone."""

from collections.abc import Sequence

from seadaq.analysis.characterise import shows_efficiency
from seadaq.analysis.findings import Findings
from seadaq.campaign.results import analyse_recordings
from seadaq.files.importers.table import Table


def staircase_findings(tables: Sequence[Table]) -> Findings | None:
    """None unless all are recordings that a calibration would use as staircases."""
    recordings = [table.recording for table in tables if table.recording is not None]
    used = [each for each in recordings if each.experiment and shows_efficiency(each.experiment)]
    return analyse_recordings(used).findings if len(used) == len(tables) else None
