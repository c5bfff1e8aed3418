"""An ankle that follows a stride of torque. usage: ankle_gait.py [FILE with time, torque, angle]"""

import sys
from pathlib import Path

import seadaq

stride = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("ankle_stride.csv")
has_angle = b"angle" in stride.read_bytes().lower()  # if not, a simulator holds the load still

with seadaq.Client() as ankle:
    if not ankle.status()["zeroed"]:
        ankle.zero()
    ankle.arm("torque")
    recording = ankle.do(
        "gait",
        kind="file",
        file=stride,
        column="torque",
        excite="output_torque",
        controller="torque",
        repeat=15,
        fixture="moved",
        motion={"file": stride} if has_angle else None,
    )
    print(recording)
