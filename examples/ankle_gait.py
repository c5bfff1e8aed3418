"""An ankle that follows a stride of torque. usage: ankle_gait.py [FILE with time and torque]"""

import sys
from pathlib import Path

import seadaq

stride = Path(__file__).with_name("ankle_stride.csv")

with seadaq.Client() as ankle:
    ankle.zero()
    ankle.arm("torque")
    recording = ankle.do(
        "gait",
        kind="file",
        file=Path(sys.argv[1]) if sys.argv[1:] else stride,
        column="torque",
        excite="output_torque",
        controller="torque",
        repeat=15,
        motion={"file": stride},  # only a simulator follows it
    )
    print(recording)
