"""The commented bench file that `seadaq init` writes."""

from pathlib import Path

import jinja2

from seadaq.bench.driver_table import DRIVERS
from seadaq.errors import InputError
from seadaq.model.plant import TYPES

_TEMPLATE = Path(__file__).with_name("template.toml.jinja")


def bench_template(driver: str, actuator_type: str) -> str:
    chosen = {"driver": driver.strip().lower(), "type": actuator_type.strip().lower()}
    for key, known in (("driver", DRIVERS), ("type", (*TYPES, "general"))):
        if chosen[key] not in known:
            raise InputError(f"there is no {key} '{chosen[key]}': use one of {', '.join(known)}")
    template: jinja2.Template = jinja2.Template(_TEMPLATE.read_text("utf-8"), trim_blocks=True)
    return template.render(chosen, spec=DRIVERS[chosen["driver"]]) + "\n"
