"""The daemon of `seadaq.start_daemon`. It reads its settings from stdin, and ends with that."""

import json
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from seadaq.bench.loading import with_overrides
from seadaq.campaign.supervisor import Options, Supervisor
from seadaq.errors import SeadaqError
from seadaq.files.bench import read_bench_file


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _serve(settings: dict[str, Any]) -> None:
    file = with_overrides(read_bench_file(settings["bench"]), None, **settings["overrides"])
    options = Options(Path(settings["out"]), **settings["options"])
    # Otherwise the live panel would draw over what the script prints.
    sys.stderr = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
    with Supervisor(file, options, scripted=False) as supervisor:
        threading.Thread(target=_end_with_parent, daemon=True).start()
        print("{}", flush=True)
        supervisor.serve()


if __name__ == "__main__":
    try:
        _serve(json.loads(sys.stdin.readline()))
    except SeadaqError as error:
        print(json.dumps({"kind": type(error).__name__, "error": str(error)}), flush=True)
    finally:
        sys.stderr = sys.__stderr__
