"""The manual's links lead somewhere, and its command reference is complete."""

import re

import click
import pytest

from rlharness.cli import main
from support import ROOT

PAGES = sorted([ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/**/*.md")])
COMMANDS = {name: main.get_command(None, name) for name in main.list_commands(None)}


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\((?!\w+://)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def flags(command):
    options = [one for one in command.params if isinstance(one, click.Option)]
    subcommands = getattr(command, "commands", {}).values()
    return {flag for option in options for flag in option.opts}.union(*map(flags, subcommands))


def flags_under(heading):
    text = prose(ROOT / "docs/reference/commands.md")
    section = re.search(rf"(?ms)^## {heading}\n(.*?)^## ", text)
    assert section, f"the command reference has no section on {heading}"
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", section[1]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_and_anchor_resolves(page):
    for path, anchor in links(page):
        assert path.exists(), path
        assert not anchor or anchor in anchors(path), f"{path.name}#{anchor}"


def test_the_readme_links_to_every_page():
    readme = ROOT / "README.md"
    assert set(PAGES) - {path for path, _ in links(readme)} == {readme}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_names_every_command_and_its_flags(name):
    assert flags(COMMANDS[name]) - flags_under(name) - flags_under("Common flags") == set()


def test_the_reference_names_the_flags_that_come_before_a_command():
    assert flags(main) - flags_under("Common flags") == set()
