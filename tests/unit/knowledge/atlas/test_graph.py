"""Tables that chain: an agent on a simulator, on physics, with arrays under all of them."""

import json
from itertools import product
from random import Random

import pytest
from packaging.requirements import Requirement

import support
from own_atlas import write_graph
from rlharness.knowledge.atlas.clash import Clash
from rlharness.knowledge.atlas.constraints import constraints_for
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.view import view_of
from rlharness.model.stacks import Packages

EDGES = [("agent", "sim"), ("agent", "arrays"), ("sim", "arrays"), ("sim", "physics")]
NAMES = ["agent", "sim", "arrays", "physics"]


def answer(folder, *requirements):
    return constraints_for(Atlas(folder), Packages(requirements=list(requirements)), "3.12", "3.12")


def newest_allowed(found):
    bounds = {x.name: x.specifier for x in map(Requirement, found.lines)}
    return {name: max(bounds[name].filter("123")) for name in NAMES}


@pytest.mark.parametrize("seed", range(25))
def test_it_agrees_with_trying_every_set(tmp_path, seed):
    random = Random(seed)
    tables = {edge: ["".join(random.choices("WWF", k=3)) for _ in range(3)] for edge in EDGES}
    write_graph(tmp_path, tables)
    pinned, version = random.choice(NAMES[1:]), random.choice("123")
    every = (dict(zip(NAMES, versions, strict=True)) for versions in product("123", repeat=4))
    working = [
        x
        for x in every
        if x[pinned] == version
        if all(rows[int(x[a]) - 1][int(x[b]) - 1] == "W" for (a, b), rows in tables.items())
    ]
    found = answer(tmp_path, "agent", f"{pinned}=={version}")
    assert isinstance(found, Clash) == (not working)
    if working:
        assert (newest_allowed(found), found.warnings) == (working[-1], [])


def test_a_pair_further_down_that_was_never_tried_is_not_called_known(tmp_path):
    write_graph(tmp_path, {("agent", "sim"): ["W"], ("sim", "arrays"): [".F"]})
    found = answer(tmp_path, "agent")
    assert "arrays==1" in found.lines
    assert "has not seen all of these work" in found.warnings[0]


@pytest.fixture
def with_games(tmp_path):
    entries = """
    sim.with.games.probe = "atlas/games.py"
    sim.with.games.needs = [{ install = "pictures>=2", when = ["games<2"], why = "to draw" }]
    """
    write_graph(tmp_path, {("sim", "arrays"): ["W"], ("sim", "games"): ["WW"]}, entries)
    release = {"version": "1", "day": "2023-01-01", "python": ">=3.9", "requires": {"arrays": ""}}
    release["extras"] = {"play": ["games"]}
    support.write(tmp_path / "atlas/releases/sim.jsonl", json.dumps(release))
    path = tmp_path / "atlas/squares/sim+games.jsonl"
    path.write_text(path.read_text().replace("}", ', "undeclared": {"sim==1": ["sound"]}}'))
    return tmp_path


@pytest.mark.parametrize(
    ("asked", "added"),
    [
        (["sim"], []),
        (["sim", "games"], ["sound"]),
        (["sim[play]"], ["sound"]),
        (["sim", "games==1"], ["sound", "pictures>=2"]),
    ],
)
def test_what_one_use_needs_is_added_only_for_that_use(with_games, asked, added):
    found = answer(with_games, *asked)
    assert found.install == [*asked, *added]
    reasons = ["sim 1 imports sound, and does not require it", "sim 1 needs pictures>=2 to draw"]
    assert found.reasons == reasons[: len(added)]


def test_what_only_another_librarys_probe_needed_is_added_only_beside_it(tmp_path):
    write_graph(tmp_path, {("sim", "arrays"): ["W"], ("agent", "sim"): ["W"]})
    path = tmp_path / "atlas/squares/agent+sim.jsonl"
    path.write_text(path.read_text().replace("}", ', "undeclared": {"sim==1": ["sound"]}}'))
    assert Atlas(tmp_path).undeclared("sim", "1") == []
    assert Atlas(tmp_path).undeclared("sim", "1", ["agent"]) == ["sound"]


def test_show_names_the_use_that_needs_more(with_games):
    assert view_of(Atlas(with_games), "sim==1").needs == [
        "With games, it also needs these, which it does not declare: sound.",
        "With games, it needs pictures>=2 to draw, if you have games<2.",
    ]


def test_a_changed_probe_outdates_only_its_own_table(with_games):
    for partner in ("arrays", "games"):
        Atlas(with_games).name_the_probe("sim", partner)
    support.write(with_games / "atlas/games.py", "import sim; sim.play()")
    atlas = Atlas(with_games)
    assert [len(atlas.outdated("sim", partner)) for partner in ("arrays", "games")] == [0, 2]


def test_a_release_that_was_only_inferred_gets_what_its_neighbours_needed(tmp_path):
    tables = {("sim", "arrays"): ["W", "W", "W"], ("sim", "games"): ["W", ".", "W"]}
    write_graph(tmp_path, tables, 'sim.with.games.probe = "atlas/games.py"')
    path = tmp_path / "atlas/squares/sim+games.jsonl"
    path.write_text(path.read_text().replace("}", ', "undeclared": {"sim==3": ["sound"]}}'))
    assert answer(tmp_path, "sim==2", "games").install == ["sim==2", "games", "sound"]
