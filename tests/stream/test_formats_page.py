"""docs/formats.md against what the code defines."""

import inspect
import re
from pathlib import Path

import numpy as np

from seadaq.bench.signals import SIGNALS, Flag, signal_units
from tests.support.streams import FakePublisher, running

PAGE = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")


def table(heading):
    lines = PAGE[PAGE.index(f"| {heading} |") :].partition("\n\n")[0].splitlines()[2:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def test_the_table_of_signals_is_the_one_list():
    units = signal_units(), signal_units(linear=True, deflection="m")

    def unit(name):
        either = " or ".join(dict.fromkeys(each[name] for each in units))
        return "of `excite`" if name == "excitation" else either

    assert table("Signal") == [
        [f"`{name}`", np.dtype(dtype).name, unit(name), meaning]
        for name, dtype, _, meaning in SIGNALS
    ]


def test_the_table_of_flags_is_the_one_list():
    meanings = dict(re.findall(r"(\w+) = \d+  # (.+)", inspect.getsource(Flag)))
    expected = [[str(flag.value), flag.name, meanings[flag.name]] for flag in Flag]
    assert table("Value in `flags`") == expected


def test_the_short_subscriber_needs_nothing_from_seadaq(sockets):
    script = re.search(r"```python\n(import msgpack.*?)```", PAGE, re.DOTALL)[1]
    assert (len(script.splitlines()), "seadaq" in script) == (10, False)
    with (
        FakePublisher(f"ipc://{sockets}/stream") as publisher,
        running("-c", script.replace("tcp://127.0.0.1:5870", publisher.stream)) as process,
    ):
        publisher.until(lambda: publisher.play(1) or process.poll() is not None)
        printed = [line.split() for line in process.stdout]
    assert (process.returncode, len(printed)) == (0, 10)
    for first, rows, deflection, unit in printed:
        assert (rows, float(deflection), unit) == ("1", np.sin(int(first) * 0.01 * 6), "rad")
