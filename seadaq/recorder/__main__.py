"""The daemon's own recorder: it prints no estimates, and ends when its stdin closes."""

import argparse
import os
import select
import signal
import sys
from pathlib import Path

from seadaq.errors import SeadaqError
from seadaq.recorder.recorder import Recorder


def _parent_is_gone() -> bool:
    return bool(select.select([0], [], [], 0)[0]) and not os.read(0, 4096)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m seadaq.recorder", description=__doc__)
    parser.add_argument("--stream", required=True)
    parser.add_argument("--replay")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    # These reach a whole process group, and the daemon's ramp down must still be recorded.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    try:
        with Recorder(options.stream, options.replay, options.out) as recorder:
            while not _parent_is_gone():
                recorder.step()
            recorder.finish()
    except SeadaqError as error:
        print(f"error: the recorder {error}", file=sys.stderr)
        return error.exit_status
    return 0


if __name__ == "__main__":
    sys.exit(main())
