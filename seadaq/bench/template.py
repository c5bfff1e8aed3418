"""The commented bench file that `seadaq init` writes."""

from pathlib import Path

import jinja2

from seadaq.bench.driver_table import DRIVERS
from seadaq.errors import InputError
from seadaq.model.plant import TYPES

_TEMPLATE = Path(__file__).with_name("template.toml.jinja")
_CHOICES = {"driver": (*DRIVERS,), "type": (*TYPES, "general"), "output": ("rotary", "linear")}


def bench_template(driver: str, actuator_type: str, output: str = "rotary") -> str:
    given = {"driver": driver, "type": actuator_type, "output": output}
    chosen = {key: value.strip().lower() for key, value in given.items()}
    for key, known in _CHOICES.items():
        if chosen[key] not in known:
            raise InputError(f"there is no {key} '{chosen[key]}': use one of {', '.join(known)}")
    linear = chosen["output"] == "linear"
    if linear and chosen["type"] == "tfsea":
        raise InputError("a linear tfsea has no usual form", "use --type general")
    template: jinja2.Template = jinja2.Template(_TEMPLATE.read_text("utf-8"), trim_blocks=True)
    return template.render(chosen, spec=DRIVERS[chosen["driver"]], linear=linear)
