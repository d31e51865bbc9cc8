"""`rlharness checkpoints` on tiny stacks, whose one package reads and writes a weight."""

import json

import pytest

from rlharness.system.output import record_output
from support import PYTHON, rlharness, wheel, write

pytestmark = pytest.mark.usefixtures("shared_interpreter")

# Release 2 cannot read release 1's files, and release 1 takes the hundredths of 2 for units.
# Release 3 writes what 1 does, and can read nothing.
RELEASES = {
    "1": "dump = str\ndef load(text): return float(text.strip('c'))",
    "2": "def dump(weight): return f'{weight * 100}c'\n"
    "def load(text):\n"
    "    if text[-1] != 'c': raise ValueError('no <unit>')\n"
    "    return float(text[:-1]) / 100 + 1e-7",
    "3": "dump = str\ndef load(text): raise KeyError('broken')",
}
POLICY = """
    import os, pathlib, sys, alpha
    file = pathlib.Path(os.environ["RLHARNESS_CHECKPOINT"], "results.json")
    if sys.argv[1] == "save":
        file.write_text(alpha.dump(weight := 1.5))
    else:
        weight = alpha.load(file.read_text())
        file.unlink()
    print("return:", 2 * weight)
"""
MATRIX = f"""
    [smokes.train]
    command = ["python", "-c", "print('return: 200')"]
    metric = {{ pattern = 'return: (\\S+)', at-least = 150 }}
    save = ["python", "policy.py", "save"]
    load = ["python", "policy.py", "load"]

    [smokes.module]
    module = "policy"
    save = ["python", "-m", "policy", "save"]
    load = ["python", "-m", "policy", "load"]

    [stacks."v{{alpha}}"]
    axes.alpha = ["1", "2", "3"]
    python = "{PYTHON}"
    requirements = ["alpha=={{alpha}}"]
    find-links = ["wheels"]
    smokes = ["train", "module"]
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for version, code in RELEASES.items():
        wheel(folder / "wheels", "alpha", version, {"alpha.py": code})
    write(folder / "matrix.toml", MATRIX)
    return folder


def checkpoints(project, *arguments):
    done = rlharness("checkpoints", "--json", *arguments, cwd=project)
    assert done.stdout, done.stderr
    return done, {x["saver"] + x["loader"]: x for x in json.loads(done.stdout)["checkpoints"]}


def test_every_pair_is_judged_reported_and_resumed(project):
    write(project / "policy.py", POLICY)
    done, pairs = checkpoints(project, "train", "--all", "--out", "out")
    assert done.returncode == 1
    assert {name: (pair["outcome"], pair["detail"]) for name, pair in pairs.items()} == {
        "v1v1": ("same", None),
        "v1v2": ("fails", "ValueError: no <unit>"),
        "v1v3": ("not-run", "v3 cannot load its own checkpoint"),
        "v2v1": ("differs", "the output was 3 when saved, and is 300"),
        "v2v2": ("same", None),
        "v2v3": ("not-run", "v3 cannot load its own checkpoint"),
        "v3v1": ("same", None),
        "v3v2": ("not-run", "v3 cannot load its own checkpoint"),
        "v3v3": ("fails", "KeyError: 'broken'"),
    }
    assert pairs["v2v2"]["packages"] == {"alpha": "2"}

    # The checkpoints in `out` hold a results.json too, which is none of ours.
    merged = rlharness("report", "out", "--out", project.parent / "site", cwd=project)
    assert merged.returncode == 0, merged.stderr
    assert "9 checkpoint pairs: 3 same number, 1 differs, 2 fails, 3 not run." in merged.stdout
    assert "Traceback" in (project.parent / "site" / pairs["v1v2"]["log"]).read_text()

    # As if the run had been stopped before one pair.
    stored = json.loads((project / "out/results.json").read_text())
    stored["checkpoints"][3] |= {"outcome": "not-run", "reason": "interrupted"}
    (project / "out/results.json").write_text(json.dumps(stored, separators=(",", ":")))
    record_output(project / "out/results.json")
    both = ["train", "--stack", "v1", "--stack", "v2", "--out", "out", "--resume"]
    done, again = checkpoints(project, *both)
    assert "reusing 3 pairs" in done.stderr
    assert (again["v1v2"], again["v2v1"]["outcome"]) == (pairs["v1v2"], "differs")

    write(project / "policy.py", POLICY.replace("1.5", "float('nan')"))
    done, again = checkpoints(project, *both)
    assert "reusing 0 pairs" in done.stderr
    assert (again["v1v1"]["step"], again["v1v1"]["reason"]) == ("save", "not-finite")
    assert again["v1v2"]["detail"] == "v1 cannot save a checkpoint"


WRITES = 'pathlib.Path(os.environ["RLHARNESS_OUTPUTS"]).write_text("1 2 3")'
UNTRAINED = POLICY.replace("alpha.load(file.read_text())", "1.5").replace("file.unlink()", "")


@pytest.mark.parametrize(
    ("code", "ending"),
    [
        (f"{POLICY}    {WRITES}", (0, "same", None, 3)),
        (f"{UNTRAINED}    {WRITES}", (1, "fails", "ignores-checkpoint", 3)),
        (POLICY, (1, "fails", "no-outputs", 0)),
        (f"import os, pathlib; {WRITES}", (1, "fails", "nothing-saved", 0)),
    ],
    ids=["numbers", "not loaded", "no numbers", "no checkpoint"],
)
def test_a_module_reports_through_a_file(project, tmp_path, code, ending):
    write(project / "policy.py", code)
    done, pairs = checkpoints(project, "module", "--out", tmp_path)
    (pair,) = pairs.values()
    assert (done.returncode, pair["outcome"], pair["reason"], pair["outputs"]) == ending
