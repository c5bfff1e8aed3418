"""A script that counts its own late answers. usage: trivial_law.py CONTROL SECONDS COUNTS"""

import mmap
import sys
from pathlib import Path

from seadaq import Client, SeadaqError


def main(control: str, seconds: float, path: Path) -> None:
    with path.open("r+b") as file:
        counts = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
    client = Client(control=control)
    on_time = 1.5 / client.status()["rate"]

    def law(row: dict[str, float]) -> float:
        counts[0] += 1 + row["lost"]
        counts[1] += (row["law_delay"] > on_time) + row["lost"]
        return 0.0

    try:
        client.do("sway", law=law, lease=1, duration=seconds)
    except SeadaqError as error:
        if "told to stop." not in str(error):  # the benchmark ends the daemon
            raise


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), Path(sys.argv[3]))
