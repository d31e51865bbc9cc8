"""`rlharness atlas show`, and bad input to both commands."""

import ast
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import support
from rlharness.cli import main
from rlharness.knowledge.atlas.store import Atlas

ENTRY = '[libraries]\nlib = { against = ["core"], probe = "atlas/lib.py", by = "minor" }\n'


@pytest.fixture(autouse=True)
def own_atlas(tmp_path, monkeypatch):
    def write(name, rows):
        support.write(tmp_path / "atlas" / name, "".join(json.dumps(x) + "\n" for x in rows))

    monkeypatch.chdir(tmp_path)
    support.write(tmp_path / "atlas/libraries.toml", ENTRY)
    release = {"day": "2023-01-01", "python": ">=3.9"}
    write("releases/core.jsonl", [release | {"version": str(n)} for n in range(1, 9)])
    write("releases/lib.jsonl", [release | {"version": "1.0.5", "requires": {"core": ">=2"}}])
    seen = {"version": "1.0.5", "python": "3.10", "date": "2026-01-01"}
    works, fails = seen | {"status": "works"}, seen | {"status": "fails", "error": "It is gone."}
    squares = [(works, "2"), (works, "4"), (fails, "5"), (fails, "7")]
    write("squares/lib+core.jsonl", [one | {"against": version} for one, version in squares])


def atlas(*arguments):
    return CliRunner().invoke(main, ["atlas", *arguments], catch_exceptions=False)


def test_show_prints_the_window_and_the_error_beyond_it():
    assert atlas("show", "LIB==1.0.5").stdout.splitlines() == [
        "lib 1.0.5 with core:",
        "  1       excluded: lib 1.0.5 requires core>=2",
        "  2 to 4  works (2 measured, 1 inferred)",
        "  5 to 7  fails (2 measured, 1 inferred)",
        "    at 5 (measured): It is gone.",
        "  8       unknown (0 tried, 1 not tried)",
    ]


def test_only_a_pair_that_was_run_is_called_measured():
    def measured(pin):
        squares = json.loads(atlas("show", pin, "--json").stdout)["squares"]
        assert all({"package", "version", "status", "basis", "error"} <= x.keys() for x in squares)
        return [one["version"] for one in squares if one["basis"] == "measured"]

    assert measured("lib==1.0.5") == ["2", "4", "5", "7"]
    assert measured("lib==1.0.1") == measured("core==3") == []
    assert measured("core==4") == ["1.0.5"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "lib"], "Write it like flax==0.7.0"),
        (["show", "lib>=1"], "does not name one release"),
        (["show", "chx==1"], "did you mean 'chex'"),
        (["show", "pybullet"], "no package 'pybullet'. It has "),
        (["show", "core==4.5"], "The nearest that it has: 4 and 5"),
        (["show", "lib==1.0", "--matrix", "absent.toml"], "is not a file"),
        (["measure", "chx"], "did you mean 'chex'"),
        (["measure", "--shard", "3/2"], "such as 2/4"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    done = atlas(*arguments)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("libraries.toml", "[libraries", "not a valid list of libraries"),
        ("libraries.toml", ENTRY.replace("by", "bye"), "unknown field `bye`"),
        ("libraries.toml", ENTRY.replace('"core"', '"../core"'), "matching regex"),
        ("libraries.toml", ENTRY.replace('"core"', '"lib"'), "against itself"),
        ("libraries.toml", '[libraries]\nlib = { against = ["core"] }', "needs a `probe`"),
        ("libraries.toml", ENTRY.replace("by", 'together.core = "?", by'), "not a valid list"),
        ("libraries.toml", ENTRY.replace("by", 'together.x = "x>1", by'), "not in `against`"),
        ("libraries.toml", ENTRY.replace("by", 'together.core = "x>1", by'), "on lib or core"),
        ("libraries.toml", ENTRY.replace("by", 'with.x.probe = "p", by'), "not in `against`"),
        (
            "libraries.toml",
            ENTRY.replace("by", 'needs = [{install="?", why=""}], by'),
            "not a valid",
        ),
        ("squares/lib+core.jsonl", "\n<<<<<<< HEAD", "Line 2 of"),
        ("releases/lib.jsonl", '{"version":"x","day":"2023-01-01","python":""}', "Line 1 of"),
    ],
)
def test_a_damaged_file_is_named(file, text, message):
    support.write(Path("atlas", file), text)
    done = atlas("show", "lib==1.0")
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr


def test_each_shipped_probe_is_python_3_7_and_stands_alone():
    shipped = Atlas()
    for probe in {shipped.use(*pair).probe for pair in shipped.pairs}:
        source = Path(probe).read_text()
        ast.parse(source, feature_version=(3, 7))
        assert "rlharness" not in source and "from smoke" not in source


def test_the_shipped_evidence_is_sorted_and_on_its_axes():
    shipped = Atlas()
    for path in shipped.folder.glob("squares/*.jsonl"):
        table = shipped.table(*path.stem.split("+"))
        assert list(table.measurements) == sorted(table.measurements)
        assert len(table.measurements) == len(path.read_text().splitlines())
        assert all(bool(x.error) == (x.status != "works") for x in table.measurements.values())


def statuses(pin):
    return [one["status"] for one in json.loads(atlas("show", pin, "--json").stdout)["squares"]]


@pytest.mark.parametrize(
    ("script", "is_kept"),
    [("# Why.\r\n\r\nimport lib  \r\n", True), ("import lib\nlib.train()\n", False)],
)
def test_squares_count_only_while_the_code_of_their_probe_stays(script, is_kept):
    support.write(Path("atlas/lib.py"), "import lib\n")
    before = statuses("lib==1.0.5")
    assert "works" in before
    Atlas(Path()).name_the_probe("lib", "core")
    Path("atlas/lib.py").write_bytes(script.encode())
    assert statuses("lib==1.0.5") == (before if is_kept else ["unknown"] * 8)
    assert ("since the probe has changed: 4" in atlas("show", "lib==1.0.5").stdout) != is_kept
    Path("atlas/lib.py").write_text("import lib\n")
    assert statuses("lib==1.0.5") == before


@pytest.mark.parametrize(
    ("library", "version", "status"), [("brax", "0.14.2", "fails"), ("flax", "0.7.0", "works")]
)
def test_a_users_square_that_names_no_probe_is_of_the_first_one(library, version, status):
    square = {"version": version, "against": "0.12.2", "status": "works", "python": "3.12"}
    support.write(
        Path(f"atlas/squares/{library}+jax.jsonl"), json.dumps(square | {"date": "2026-01-01"})
    )
    assert Atlas(Path()).status((library, version), ("jax", "0.12.2")) == status


def test_the_shipped_squares_do_not_speak_for_a_users_own_probe():
    entry = '[libraries]\nflax = { against = ["jax"], probe = "atlas/mine.py" }'
    support.write(Path("atlas/libraries.toml"), entry)
    support.write(Path("atlas/mine.py"), "import flax.nnx")
    assert set(statuses("flax==0.7.0")) == {"unknown"}


def test_a_pair_that_is_not_used_together_has_no_status_and_implies_none():
    together = ENTRY.replace("by =", 'together = { core = "core>=3" }, by =')
    support.write(Path("atlas/libraries.toml"), together)
    assert atlas("show", "lib==1.0.5").stdout.splitlines()[1:4] == [
        "  1 to 2  excluded: lib and core are used together only with core>=3",
        "  3       unknown (0 tried, 1 not tried)",
        "  4       works (1 measured, 0 inferred)",
    ]


def test_show_says_what_was_run():
    support.write(Path("atlas/lib.py"), '"""One step of the optimiser."""')
    first = atlas("show", "lib==1.0.5").stdout.splitlines()[0]
    assert first == "lib 1.0.5 with core: One step of the optimiser."
