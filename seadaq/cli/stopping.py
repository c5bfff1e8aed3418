"""`seadaq stop`, for one daemon or for all. It imports little, so that it starts quickly."""

import threading
from typing import Any

from seadaq.cli.output import print_result
from seadaq.errors import SeadaqError
from seadaq.stream.control import DEFAULT_NAME, find_all_controls, find_control, request


def stop(name: str | None, control: str | None, *, now: bool, as_json: bool) -> None:
    if name is None and control is None and (endpoints := find_all_controls()):
        _print_summary(_stop_all(endpoints, now=now, quiet=as_json), as_json=as_json)
        return
    reply = request(find_control(name, control), "stop", now=now)
    print_result(reply, reply["state"], as_json=as_json, warnings=reply["warnings"])


def _stop_all(endpoints: list[str], *, now: bool, quiet: bool) -> list[dict[str, Any]]:
    """Each daemon gets its own thread, so that a frozen daemon does not delay the others."""
    replies = {each: {"control": each, "error": "no reply was read"} for each in endpoints}
    printing = threading.Lock()

    def stop_one(endpoint: str) -> None:
        try:
            reply = replies[endpoint] = request(endpoint, "stop", now=now)
        except SeadaqError as error:
            replies[endpoint]["error"] = str(error)
            return
        if not quiet:
            with printing:
                print(f"{reply['name']}: {reply['state']} ({endpoint})", flush=True)

    threads = [threading.Thread(target=stop_one, args=(each,), daemon=True) for each in endpoints]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return list(replies.values())


def _print_summary(replies: list[dict[str, Any]], *, as_json: bool) -> None:
    warnings = [
        f"{reply['name']}: " * (len(replies) > 1) + warning
        for reply in replies
        for warning in reply.get("warnings", ())
    ]
    errors = [
        f"the stop of {reply['control']} is not confirmed: {reply['error']}"
        for reply in replies
        if "error" in reply
    ]
    # After a failure, the top level must not show another daemon's "disarmed".
    usual = next((reply for reply in replies if reply.get("name") == DEFAULT_NAME), replies[0])
    failure = SeadaqError("; ".join(errors)) if errors else None
    result = ({} if failure else usual) | {"daemons": replies}
    print_result(result, "", as_json=as_json, warnings=warnings, failure=failure)
