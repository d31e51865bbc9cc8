import json
import random
import re

import pytest

from rlharness.cells.plan import smokes_of
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.errors import BadInput
from rlharness.model.package_lists import packages_on
from rlharness.packages.requirements import read_requirements
from support import rlharness, write

GOOD = """\
format = 1
default-stack = "base"

[smokes.mine]
command = ["python", "entraîner.py"]
metric = { pattern = 'return: (\\S+)', at-least = 150 }

[stacks.base]
python = "3.9"
as-of = 2022-12-01
requirements = ["jax==0.3.25", "dm_acme[jax]==0.4.0", "chex"]
conda = ["jaxlib=0.3.20"]
overrides = ["chex==0.1.5"]
patches = [{ file = "jax/version.py", old = "a", new = "b", reason = "c" }]
cuda = { requirements = ["jax[cuda12]", "jaxlib"], exclude = ["chex"], driver = 530 }
smokes = ["mine"]
"""


def load(folder, text):
    return load_matrix(write(folder / "matrix.toml", text))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("conda =", "condaa =", "stacks.base: unknown key 'condaa'; did you mean 'conda'?"),
        ("[smokes.", "[smoke.", "unknown key 'smoke'; did you mean 'smokes'?"),
        (
            "at-least",
            "at-last",
            "smokes.mine.metric: unknown key 'at-last'; did you mean 'at-least'",
        ),
        ("reason =", "reson =", "stacks.base.patches: unknown key 'reson'"),
        ('["mine"]', '["mien"]', "stacks.base.smokes: unknown smoke 'mien'; did you mean 'mine'?"),
        ('= "base"', '= "bsae"', "default-stack: unknown stack 'bsae'; did you mean 'base'?"),
        ('python = "3.9"', 'extends = "bas"', "stacks.base.extends: unknown stack 'bas'"),
        ('python = "3.9"', 'extends = "base"', "stacks.base.extends makes a cycle: base -> base"),
        ('python = "3.9"', "", "stacks.base: give `python"),
        ('"3.9"', "3.10", "stacks.base.python: expected `str`, got `float`; put it in quotes"),
        ('"3.9"', '"3.9"\nPython = "3.8"', "stacks.base.python is given twice"),
        ('"chex"]\nc', '"--index-url=x"]\nc', "stacks.base.requirements: '--index-url=x' is not a"),
        ('"jaxlib=0.3.20"', '"other::jaxlib"', "stacks.base.conda: 'other::jaxlib' must be"),
        ("stacks.base", 'stacks."../up"', """stacks."../up": '../up' must be"""),
        ("stacks.base", 'stacks."--all"', "'--all' must be"),
        ("stacks.base", "stacks.3.9-jax", "put the id in quotes"),
        ("smokes.mine", 'smokes."../../x"', "'../../x' must be"),
        ("jax/version.py", "../../bin/python", "must be a path inside site-packages"),
        ("(\\S+)", "\\S+", "smokes.mine.metric.pattern needs exactly one (group)"),
        ("(\\S+)", "(", "is not a regular expression"),
        ("command =", 'module = "x"\ncommand =', "give either `module` or `command`"),
        ("command =", 'save = ["x"]\ncommand =', "give both `save` and `load`, or neither"),
        ("command =", "timeout = -1\ncommand =", "smokes.mine.timeout: expected `float` > 0"),
        ("smokes = [", 'expect = { mine = "acme-int-rewrd" }\nsmokes = [', "'acme-int-reward'?"),
        ("format = 1", "format = 2", "upgrade rlharness"),
        ("format = 1", "format = ", "not valid TOML"),
        ("format = 1", "format =\u00a01", "has a no-break space"),
        ("format = 1", 'format = "1"', "without quotes"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    assert old in GOOD
    with pytest.raises(BadInput, match=re.escape(message)):
        load(tmp_path, GOOD.replace(old, new))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_matrix_as_windows_saves_it(tmp_path, encoding):
    clean = load(tmp_path, GOOD)
    typed = GOOD.replace("as-of", "As_Of").replace("[stacks.", "[STACKS.").replace("\n", "\r\n")
    (tmp_path / "matrix.toml").write_bytes(typed.replace('["mine"]', '["Mine"]').encode(encoding))
    assert load_matrix(tmp_path / "matrix.toml") == clean


def test_a_stray_byte_in_a_comment_changes_nothing_else(tmp_path):
    clean = load(tmp_path, GOOD)
    (tmp_path / "matrix.toml").write_bytes(b"# caf\xe9\n" + GOOD.encode())
    assert load_matrix(tmp_path / "matrix.toml") == clean


@pytest.mark.parametrize("seed", range(4))
def test_a_mangled_matrix_is_read_or_refused_but_never_crashes(tmp_path, seed):
    rng = random.Random(seed)
    values = [
        "1",
        "[]",
        "{}",
        '""',
        "true",
        "[1]",
        "[[]]",
        "{ a = 1 }",
        "nan",
        "9999-12-31",
        '["\\n"]',
    ]
    refused = 0
    for _ in range(25):
        lines = GOOD.splitlines()
        number = rng.randrange(len(lines))
        lines[number] = f"{lines[number].partition('=')[0]} = {rng.choice(values)}"
        try:
            load(tmp_path, "\n".join(lines))
        except BadInput:
            refused += 1
    assert refused > 10


def test_a_child_replaces_its_parents_entries_by_name(tmp_path):
    child = """
    [stacks.child]
    extends = "base"
    requirements = ["DM-Acme==0.3", "jaxlib==0.4.13", "chex>0.1.6"]
    overrides = ["jax==0.4.13"]
    """
    stack = load(tmp_path, GOOD + child).stack("child")
    assert stack.packages.requirements == [
        "jax==0.3.25",
        "DM-Acme==0.3",
        "jaxlib==0.4.13",
        "chex>0.1.6",
    ]
    assert (stack.packages.overrides, stack.packages.conda) == (["jax==0.4.13"], [])
    assert (stack.python, str(stack.as_of), stack.smokes) == ("3.9", "2022-12-01", ["mine"])
    assert (len(stack.patches), stack.cuda.driver) == (1, 530)


def test_cuda_adds_to_a_stack(tmp_path):
    packages = packages_on(load(tmp_path, GOOD).stack("base"), "cuda")
    assert packages.requirements == ["jax==0.3.25", "dm_acme[jax]==0.4.0", "jax[cuda12]", "jaxlib"]
    assert (packages.conda, packages.exclude) == ([], ["chex"])


def test_pypis_torch_takes_the_place_of_condas_pytorch(tmp_path):
    text = '[stacks.mine]\nextends = "3.12-sb3-2.9.2"\nrequirements = ["torch==2.9.1"]'
    mine = load(tmp_path, text).stack("mine")
    assert [spec.split()[0] for spec in mine.parent.packages.conda] == ["pytorch"]
    assert mine.packages.conda == packages_on(mine.parent, "cuda").conda == []


def test_cuda_may_serve_only_some_smokes(tmp_path):
    text = GOOD.replace('["mine"]', '["mine", "plain_jax/apex"]')
    matrix = load(tmp_path, text.replace("driver = 530", 'smokes = ["Mine"]'))
    assert len(smokes_of(matrix, matrix.stack("base"), "cpu")) == 2
    assert smokes_of(matrix, matrix.stack("base"), "cuda") == [matrix.smokes["mine"]]


def test_axes_and_a_bundled_parent(tmp_path):
    text = """
    [stacks."{python}-chex{chex}"]
    extends = "3.12-jax0.11.2"
    axes = { python = ["3.12", "3.13"], chex = ["1", "2"] }
    requirements = ["chex=={chex}"]
    """
    stacks = load(tmp_path, text).stacks
    assert list(stacks) == ["3.12-chex1", "3.12-chex2", "3.13-chex1", "3.13-chex2"]
    stack = stacks["3.13-chex1"]
    assert (stack.python, stack.devices) == ("3.13", ["cpu"])
    assert {"jax==0.11.2", "chex==1"} <= set(stack.packages.requirements)
    with pytest.raises(BadInput, match="limit of 1000 stacks"):
        load(tmp_path, text.replace('["1", "2"]', json.dumps([*map(str, range(501))])))


def test_a_requirements_file_as_pip_reads_it(tmp_path):
    write(tmp_path / "more.txt", "optax ; python_version > '3.8'\n-f wheels")
    text = "# Title\n\nJax == 0.4.1 \\\n  --hash=sha256:00  # why\n-r more.txt\n-e .\n"
    (tmp_path / "r.txt").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    found = read_requirements(tmp_path / "r.txt")
    assert found.requirements == ["Jax == 0.4.1", "optax ; python_version > '3.8'", "-e ."]
    assert found.find_links == ["wheels"]
    for line, message in [("-r more.txt", "includes itself"), ("jax=1", "more.txt, line 1")]:
        with pytest.raises(BadInput, match=message):
            read_requirements(write(tmp_path / "more.txt", line))


def test_list(tmp_path):
    write(tmp_path / "matrix.toml", GOOD)
    listing = json.loads(rlharness("list", "--json", cwd=tmp_path).stdout)
    assert listing["format"] == 1
    assert listing["stacks"] == [
        {"id": "base", "python": "3.9", "devices": ["cpu", "cuda"], "description": ""}
        | {"platforms": []}
    ]
    assert listing["cells"] == [
        {"stack": "base", "agent": None, "smoke": "mine", "device": device, "expect": None}
        | {"tier": "short"}
        for device in ("cpu", "cuda")
    ]
    done = rlharness("list", "--matrix", "absent.toml", cwd=tmp_path)
    assert (done.returncode, "absent.toml" in done.stderr) == (2, True)


def test_an_axis_of_rows_moves_its_values_together_and_an_axis_of_days_dates_a_stack(tmp_path):
    text = """
    [stacks."jax{jax}-{day}"]
    axes.row = [{ python = "3.9", jax = "0.4.13" }, { python = "3.12", jax = "0.6.2" }]
    axes.day = [2025-07-01]
    as-of = "{day}"
    requirements = ["jax=={jax}"]
    [stacks."on-{as-of}"]
    python = "3.12"
    axes = { as-of = [2024-01-01, "2025-01-01"] }
    """
    stacks = load(tmp_path, text).stacks.values()
    assert [(x.id, x.python, str(x.as_of), x.packages.requirements) for x in stacks] == [
        ("jax0.4.13-2025-07-01", "3.9", "2025-07-01", ["jax==0.4.13"]),
        ("jax0.6.2-2025-07-01", "3.12", "2025-07-01", ["jax==0.6.2"]),
        ("on-2024-01-01", "3.12", "2024-01-01", []),
        ("on-2025-01-01", "3.12", "2025-01-01", []),
    ]
    with pytest.raises(BadInput, match="must give the same names"):
        load(tmp_path, text.replace('python = "3.9", ', ""))
