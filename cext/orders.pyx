"""What Python can ask of the tick. An order is built here, with the GIL, and copied in whole."""

from seadaq._cext.controller cimport control_of
from seadaq._cext.encoders cimport geometry_of
from seadaq._cext.excitation cimport Excitation, target_of
from seadaq._cext.gaps cimport gap_bounds_of
from seadaq._cext.guards cimport FREE, LOCKED, UNKNOWN, limits_of
from seadaq._cext.observer cimport observer_of
from seadaq._cext.plausibility cimport plausibility_of


cdef Settings settings_of(bench, controller) except *:
    cdef Settings settings
    settings.geometry = geometry_of(bench)
    settings.limits = limits_of(bench, &settings.geometry)
    settings.gap_bounds = gap_bounds_of(bench, &settings.geometry)
    settings.observer = observer_of(bench)
    written = None if controller is None else bench.controllers[controller]
    settings.control = control_of(bench, written)
    settings.plausibility = plausibility_of(bench, written)
    return settings


cdef class Order:
    pass


cdef Order order_for(Job job, bench=None, controller=None):
    cdef Order order = Order()
    order.data.job = job
    if bench is not None:
        order.data.settings = settings_of(bench, controller)
    return order


def zero(bint force=False):
    """Wait for standstill and take the mean readings as the zero, unless the spring is loaded."""
    cdef Order order = order_for(ZERO)
    order.data.force = force
    return order


def arm(bench, controller):
    """Enable the motor and fade in the named controller, or none."""
    return order_for(ARM, bench, controller)


def engage(bench, controller):
    """While armed, fade to another controller, anchored where the actuator is."""
    return order_for(ENGAGE, bench, controller)


def change(bench, controller):
    """Fade to new values of the same controller, keeping its anchor."""
    return order_for(CHANGE, bench, controller)


def settle():
    """Wait for standstill."""
    return order_for(SETTLE)


def play(Excitation excitation not None, experiment):
    cdef Order order = order_for(PLAY)
    order.excitation = excitation
    order.data.wave = excitation.wave
    order.data.disarmed = experiment.kind == "observe"
    order.data.fixture = {"free": FREE, "locked": LOCKED}.get(experiment.fixture, UNKNOWN)
    return order


def set_point(str excite, double value, double lease):
    """Hold `value` as the excitation, and stop unless another comes within `lease` seconds."""
    cdef Order order = order_for(SET_POINT)
    order.data.target, order.data.value, order.data.lease = target_of(excite), value, lease
    return order


def reset():
    """Clear a latched fault, on the device too."""
    return order_for(RESET)
