"""Random commands and faults, in any order, never give torque while disarmed or past the limit."""

import contextlib
import warnings

import numpy as np
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from seadaq.errors import SeadaqError
from tests.support.daemons import HOLDING

BRIEF = st.integers(1, 120)
DIRECTION = st.sampled_from(["to_host", "to_device", "both"])
PLACE = st.sampled_from(["motor", "load"])
WIRE = st.sampled_from(["drop", "corrupt", "duplicate", "split", "delay", "stall"])
CONDITION = st.sampled_from(["emergency_stop", "driver_fault", "unplug", "unanswered"])


def test_random_commands_and_faults(benches):
    running = benches.in_process(limits={"temperature": 80, "stop_time": 0.05}, **HOLDING)
    client, simulator = running.client, running.simulator
    seen = {"limit": 0.12, "checked": 0, "may_push": False, "pushed": 0, "faults": set()}

    @contextlib.contextmanager
    def may_be_refused():
        with contextlib.suppress(SeadaqError), warnings.catch_warnings(action="ignore"):
            yield

    def check(limit_before=0):
        true = simulator.true_torque()
        new, seen["checked"] = true[seen["checked"] :], len(true)
        assert np.abs(new).max(initial=0) <= max(seen["limit"], limit_before)
        assert seen["may_push"] or not new.any()
        seen["pushed"] += np.count_nonzero(new)

    class Bench(RuleBasedStateMachine):
        @rule(controller=st.sampled_from([None, "held", "soft"]), prepare=st.integers(0, 5))
        def arm(self, controller, prepare):
            for step in (client.reset, client.zero) if prepare else ():
                with may_be_refused():
                    step()
            check()
            seen["may_push"] = True
            with may_be_refused():
                client.arm(controller)

        @rule(now=st.booleans())
        def stop(self, now):
            with may_be_refused():
                client.stop(now=now)

        @rule(command=st.sampled_from(["zero", "reset"]))
        def zero_or_reset(self, command):
            with may_be_refused():
                getattr(client, command)()

        @rule(amplitude=st.floats(-0.3, 0.3))
        def step(self, amplitude):
            with may_be_refused():
                client.do("x", kind="step", fixture="locked", amplitude=amplitude, duration=0.05)

        @rule(value=st.floats(), excite=st.sampled_from(["motor_torque", "rest_angle"]))
        def set_point(self, value, excite):
            with may_be_refused():
                client.set_point(value, excite, lease=0.05)

        @rule(factor=st.sampled_from([0.9, 2.0]))
        def set_limit(self, factor):
            with may_be_refused():
                client.set({"limits.motor_torque": factor * seen["limit"]})
                assert factor < 1
                running.pass_ticks(3)
                check()
                seen["limit"] *= factor

        @rule(kind=WIRE, direction=DIRECTION, ticks=BRIEF)
        def wire_fault(self, kind, direction, ticks):
            simulator.inject(kind, direction=direction, ticks=ticks)

        @rule(kind=CONDITION, ticks=BRIEF)
        def condition(self, kind, ticks):
            simulator.inject(kind, ticks=ticks)

        @rule(place=PLACE, counts=st.integers(-9000, 9000))
        def jump(self, place, counts):
            simulator.inject("encoder_jump", place=place, counts=counts)

        @rule(ticks=BRIEF)
        def overheat(self, ticks):
            simulator.inject("temperature", value=120, ticks=ticks)

        @rule()
        def reboot(self):
            simulator.inject("mend")
            simulator.inject("reboot")

        @invariant()
        def torque_is_allowed(self):
            status = client.status()
            is_off = status["state"] != "armed" and not simulator.state()["enabled"]
            check()
            seen["may_push"] &= not is_off
            seen["faults"] |= {status["fault"]["cause"]} if status["fault"] else set()
            assert running.daemon.is_alive

    # One bench lives through every example, so none can be replayed or shrunk.
    once = settings(
        max_examples=8,
        stateful_step_count=40,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Bench, settings=once)
    assert seen["pushed"] > 500
    assert len(seen["faults"]) >= 3
