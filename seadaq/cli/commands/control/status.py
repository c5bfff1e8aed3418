import contextlib
import sys
import time
from typing import Annotated

import typer

from seadaq.cli.options import ControlOption, JsonFlag, NameOption
from seadaq.cli.remote import print_reply, send_command
from seadaq.views.text.terminal import Display, details, status_line


def command(
    watch: Annotated[bool, typer.Option("--watch", help="Keep showing it, until Ctrl-C.")] = False,
    name: NameOption = None,
    control: ControlOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the state, any fault, the timing and the key signals."""
    display = Display()
    in_place = watch and not as_json and sys.stdout.isatty() and sys.stderr.isatty()
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as shown:
        shown.callback(display.clear)
        while True:
            status = send_command(name, control, "status", {})
            lines = [status_line(status), *details(status)]
            if in_place:
                display.show(status)
            else:
                text = "; ".join(" ".join(line.split()) for line in lines)
                print_reply(status, text if watch else "\n".join(lines), as_json=as_json)
                sys.stdout.flush()
            if not watch:
                return
            time.sleep(0.2 if in_place else 1.0)
