"""The manual's links lead somewhere, and its lists are whole."""

import re
import typing

import pytest

from seadaq.cli.app import COMMANDS
from seadaq.daemon.faults import EXPLANATIONS
from seadaq.sim import injections
from tests.support.pages import PAGES, ROOT, examples_of, name_of


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def quoted_in(name):
    return set(re.findall(r"`(\w+)`", (ROOT / "docs" / name).read_text()))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if name_of(page) not in readme] == []


def test_every_command_has_an_example():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in COMMANDS if f"seadaq {name}" not in text] == []


def test_every_fault_is_listed():
    assert set(EXPLANATIONS) <= quoted_in("safety.md")


def test_everything_that_can_be_injected_is_listed():
    fields = (getattr(each, "model_fields", {}) for each in vars(injections).values())
    kinds = [typing.get_args(each["kind"].annotation) for each in fields if "kind" in each]
    assert len(kinds) > 5
    assert set().union(*kinds) <= quoted_in("simulator.md")


def test_the_sweep_of_a_gain_is_short():
    (sweep,) = (
        each.code for each in examples_of(ROOT / "docs/compare.md") if "for kp in" in each.code
    )
    assert len(sweep.splitlines()) < 20
