"""The measurements under one fixture. The check of the wiring comes first, and sizes them."""

from seadaq.bench.tables.experiments import Fixture
from seadaq.commissioning import steps
from seadaq.commissioning.hold import Hold, design_hold
from seadaq.commissioning.joint import Joint
from seadaq.commissioning.limits import LOW_TORQUE_SHARES, TARGET_SHARE, lasting_torque
from seadaq.commissioning.rotor import find_rotor
from seadaq.commissioning.staircase import play_staircase, relax_spring
from seadaq.commissioning.sweep import play_sweep
from seadaq.commissioning.traverse import Traverses
from seadaq.commissioning.weights import Hanger, weigh
from seadaq.commissioning.wiring import SlowMotion, check_wiring, slow_motion
from seadaq.doctor.wiring import WIRING_FAULTS
from seadaq.errors import DeviceError

# With wrong wiring, the deflection that is shown grows although the spring is relaxed.
_UNCHECKED_DEFLECTION = 0.4


class Measurer:
    def __init__(self, joint: Joint, hanger: Hanger) -> None:
        self._joint, self._hanger = joint, hanger
        self._hold: Hold | None = None
        self._traverses: Traverses
        self._friction = self._low_torque = 0.0

    def check(self, fixture: Fixture) -> str:
        """Returns what it has confirmed, and raises DeviceError for wrong wiring."""
        is_wired_right, hold = self._hold is not None, self._hold or self._set_up_hold(fixture)
        self._hold, bench = hold, self._joint.bench
        self._traverses = Traverses(self._joint, hold, fixture, is_wired_right=is_wired_right)
        for share in LOW_TORQUE_SHARES:
            self._low_torque = share * bench.limits.motor_torque
            found = self._widen(self._low_torque, _UNCHECKED_DEFLECTION, least_growth=1.2)
            if found and found.is_conclusive:
                break
        if found is None:
            raise DeviceError(
                "the motor did not follow a slow motion",
                "check that nothing blocks it, and that actuator.gear_ratio and stiffness are "
                "right. `seadaq doctor` measures the ratio in open loop",
            )
        self._friction = found.friction
        return check_wiring(found, bench, fixture)

    def measure(self, step: steps.Step) -> None:
        joint, traverses, name = self._joint, self._traverses, step.recordings[0]
        if step in (steps.TRAVERSE, steps.WEIGHTS):
            strongest = min(
                TARGET_SHARE * joint.bench.limits.motor_torque, lasting_torque(joint.bench)
            )
            # The wider motion shows the gear ratio better.
            if found := self._widen(max(strongest, self._low_torque), TARGET_SHARE, 1.04):
                check_wiring(found, joint.bench, step.fixture)
        if step is steps.WEIGHTS:
            weigh(joint, traverses, self._hanger)
            return
        if step is steps.TRAVERSE:
            joint.probe(traverses.experiment().model_copy(update={"repeat": 2}), name)
        elif step is steps.STAIRCASE:
            amplitude = play_staircase(joint, traverses.hold, self._friction, name)
            staircase = joint.last
            relax_spring(joint, traverses.hold, amplitude)
            joint.keep(staircase, name)
            return
        else:
            play_sweep(joint, traverses, self._friction, name)
        joint.keep(joint.last, name)

    def _set_up_hold(self, fixture: Fixture) -> Hold:
        """The guards use the inertias, and those in the file may be far off."""
        session, bench = self._joint.session, self._joint.bench
        actuator = bench.actuator.model_dump() | dict.fromkeys(("motor_inertia", "load_inertia"))
        session.set({"actuator": actuator} | ({"torque_loop": None} if bench.torque_loop else {}))
        rotor = find_rotor(self._joint, fixture)
        hold = design_hold(session.bench, rotor)
        rough = {"actuator.motor_inertia": rotor.inertia, "actuator.motor_friction": rotor.friction}
        session.set(rough | hold.settings(bench))
        return hold

    def _widen(self, torque: float, deflection: float, least_growth: float) -> SlowMotion | None:
        joint, traverses = self._joint, self._traverses
        bench, rotor = joint.bench, traverses.hold.rotor
        try:
            return slow_motion(traverses.widen(torque, deflection, least_growth), bench, rotor)
        except DeviceError as fault:
            # A guard may notice wrong wiring first, but it cannot tell the cause.
            found = slow_motion(joint.last.rows, bench, rotor) if joint.last else None
            try:
                if found and joint.session.fault_cause in WIRING_FAULTS:
                    check_wiring(found, bench, traverses.fixture)
            except DeviceError as error:
                raise DeviceError(error.cause, f"{error.remedy}; then add --reset") from fault
            raise
