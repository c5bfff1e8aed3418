"""Which clients are in command of the motor. Only the control thread uses this."""

from dataclasses import dataclass

from seadaq.daemon.clients.peer import Peer
from seadaq.daemon.state import State
from seadaq.errors import DaemonError

_ACTIVITIES = {
    "arm": "it has armed the motor",
    "do": "it is running an experiment",
    "set_point": "it holds the lease on set-points",
    "impedance": "it holds the lease on the impedance",
}


@dataclass(eq=False)
class Claim:
    """A request that puts its sender in command."""

    peer: Peer
    name: str
    command: str
    stops_seen: int
    is_pending: bool = True

    def problem(self) -> str | None:
        """Why the client can no longer control the motor."""
        # A lease expires by itself, and its holder may renew it on a new connection.
        has_left = self.command != "set_point" and not self.peer.is_connected
        return self.peer.process_problem() or ("has disconnected" if has_left else None)


class Claims:
    def __init__(self, state: State) -> None:
        self._state = state
        self._claims: list[Claim] = []

    def admit(self, peer: Peer, command: str, stops_seen: int, *, keep: bool) -> Claim | None:
        """Raises if another client is in command. An `arm` is a claim only with `keep`."""
        if command not in _ACTIVITIES:
            return None
        self._update(self._claims)
        name = None
        for claim in reversed(self._claims):
            if claim.peer.is_same_client(peer):
                name = claim.name
            elif command == "arm" or claim.command != "arm":
                other = "another client in " * (claim.peer.pid == peer.pid)
                raise DaemonError(
                    f"{other}{claim.name} is in command, so the daemon is busy: "
                    f"{_ACTIVITIES[claim.command]}; wait for it, or run `seadaq stop`"
                )
        if command == "arm" and not keep:
            return None
        claim = Claim(peer, name or peer.description, command, stops_seen)
        self._update([*self._claims, claim])
        return claim

    def finish(self, claim: Claim, *, succeeded: bool) -> None:
        """Every claim but that of a `do` lasts until the daemon disarms."""
        if claim not in self._claims:
            return
        claim.is_pending = False
        if succeeded and claim.command != "do":
            renewed = (c for c in self._claims if c.command == claim.command and not c.is_pending)
            ended = set(renewed) - {claim}
        else:
            ended = {claim}
        self._update([each for each in self._claims if each not in ended])

    def release(self, peer: Peer) -> None:
        self._update([claim for claim in self._claims if not claim.peer.is_same_client(peer)])

    def find_lost(self) -> str | None:
        """Describes a client in command that can no longer act. The caller must then stop."""
        self._update(self._claims)
        for claim in self._claims:
            if problem := claim.problem():
                self.release(claim.peer)
                return f"{claim.name}, which was in command, {problem}"
        return None

    def _update(self, claims: list[Claim]) -> None:
        """A stop cancels every pending request."""
        stops, is_armed = self._state.loop.tick.stops, self._state.state == "armed"
        self._claims = [c for c in claims if (c.stops_seen == stops if c.is_pending else is_armed)]
        self._state.in_command = self._claims[-1].name if self._claims else None
