from seadaq.cli.options import ControlOption, JsonFlag, NameOption
from seadaq.cli.remote import print_reply, send_command


def command(
    name: NameOption = None, control: ControlOption = None, as_json: JsonFlag = False
) -> None:
    """Clear a latched fault. The daemon stays disarmed."""
    reply = send_command(name, control, "reset", {})
    print_reply(reply, reply["state"], as_json=as_json)
