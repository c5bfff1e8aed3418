"""The table of commands against the files of `seadaq.cli.commands`."""

import subprocess
import sys
from pathlib import Path

from seadaq.cli import commands
from seadaq.cli.app import COMMANDS


def test_the_table_lists_every_command_file():
    root = Path(commands.__file__).parent
    files = {path.relative_to(root).as_posix() for path in root.rglob("[a-z]*.py")}
    modules = (place.format(name).partition(":")[0] for name, (_, place) in COMMANDS.items())
    assert files == {module.replace(".", "/") + ".py" for module in modules}


def test_only_the_named_command_is_imported():
    script = (
        "import sys; from seadaq.cli.main import main; main(['step', 'absent.mcap']); "
        "print(*(name for name in sys.modules if name.startswith('seadaq.cli.commands.')))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert {name.rpartition(".")[2] for name in done.stdout.split()} == {"analysis", "step"}
