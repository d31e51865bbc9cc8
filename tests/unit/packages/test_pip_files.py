"""The lines of a requirements file."""

import random
from contextlib import suppress

import pytest

from rlharness.model.errors import BadInput
from rlharness.packages.pip_files import as_one_list
from rlharness.packages.project.find import read_project
from rlharness.packages.project.lists import read_list
from rlharness.packages.requirements import read_requirements
from support import write


def read(folder, text):
    return read_requirements(write(folder / "r.txt", text))


@pytest.mark.parametrize(
    ("text", "requirements"),
    [
        ("ja\\\nx==0.\\\n4", ["jax==0.4"]),
        ("jax \\", ["jax"]),
        ("# no \\\njax", ["jax"]),
        ("jax # why \\\nflax", ["jax"]),
        ("jax \\\n# why\nflax", ["jax", "flax"]),
        ("jax\t==\t1\fflax", ["jax == 1", "flax"]),
        ("jax ; platform_release != 'a/b'", ["jax ; platform_release != 'a/b'"]),
        ("--editable=.[test]", ["-e .[test]"]),
        ("-e library", ["-e ./library"]),
        ("library/[x]", ["./library[x]"]),
        ("-e a @ git+https://host/a.git@v1", ["a @ git+https://host/a.git@v1"]),
        ("a-1.tar.gz[x]", ["a[x] @ file://${PROJECT_ROOT}/a-1.tar.gz"]),
    ],
)
def test_the_forms_of_a_line(tmp_path, text, requirements):
    (tmp_path / "library").mkdir()
    assert read(tmp_path, text).requirements == requirements


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("a --config-settings x=y", "--config-settings"),
        ("a -C x=y", "--config-settings"),
        ("a --install-option=-x", "--install-option"),
        ("a --nonsense", "--nonsense"),
        ("a==1 --hash=sha512:00", "sha512"),
        ("--use-feature fast-deps", "--use-feature"),
        ("--no-deps", "--no-deps"),
        ("--no", "--no"),
        ("--pre=yes", "--pre"),
        ("--only-binary a==1", "--only-binary"),
        ("--find-links", "needs a value"),
        ("-f 'open", "quote"),
        ("-i mirror.invalid/simple", "neither a URL nor a folder"),
        ("hg+https://host/a#egg=a", "hg"),
        ("a @ svn+ssh://host/a", "svn"),
        (". ; python_version > '3'", "marker"),
        ("no/such/folder", "no such folder"),
        ("jax==${RLH_UNSET}", "variable RLH_UNSET"),
        ("-r ${RLH_UNSET}.txt", "variable RLH_UNSET"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(tmp_path, text, named):
    with pytest.raises(BadInput, match=f"r.txt, line 2.*{named}"):
        read(tmp_path, f"six\n{text}")


def test_an_option_that_pip_passes_over_gets_a_warning(tmp_path, caplog):
    found = read(tmp_path, "torch --index-url https://host/whl/cpu\n-f one -f two")
    assert (found.requirements, found.indexes, found.find_links) == (["torch"], [], ["one"])
    assert "line 1: --index-url has no effect" in caplog.text
    assert "line 2: --find-links has no effect" in caplog.text


def test_a_refusal_does_not_show_a_variables_value(tmp_path, monkeypatch):
    monkeypatch.setenv("WHAT", "= swordfish")
    with pytest.raises(BadInput) as refusal:
        read(tmp_path, "jax${WHAT}")
    assert "swordfish" not in str(refusal.value)


def test_any_line_is_read_or_refused(tmp_path):
    rng = random.Random(0)
    pieces = [*" \\\n#;@[]'=./-", " ", "a", "-e", "-f ", "-i ", "-r ", "--hash=", "sha256:0", "--"]
    pieces += ["${RLH_UNSET}", "file:", "https://", "git+", ".whl", "\0", "==1", "--pre"]
    outcomes = set()
    for _ in range(1500):
        path = write(tmp_path / "r.txt", "".join(rng.choices(pieces, k=rng.randint(1, 7))))
        for reader in read_requirements, read_list:
            with suppress(BadInput):
                outcomes.add(bool(reader(path).requirements))
    assert outcomes == {True, False}


def test_a_list_for_doctor_has_what_it_includes(tmp_path, monkeypatch):
    monkeypatch.setenv("VERSION", "0.4.3")
    write(tmp_path / "base.txt", "optax\njax==${VERSION}")
    write(tmp_path / "bounds.txt", "optax==0.1.4\nunused==1")
    listed = as_one_list(tmp_path / "r.txt", "-r base.txt\n-c bounds.txt")
    assert listed.split() == ["optax", "jax==0.4.3", "optax==0.1.4"]
    assert as_one_list(tmp_path / "r.txt", table := "Package Version\n--- ---\njax 1.0") == table


def test_a_chosen_list_that_names_its_project_brings_what_that_requires(tmp_path):
    write(tmp_path / "pyproject.toml", '[project]\nname = "mine"\ndependencies = ["idna"]')
    found = read_project(tmp_path, [write(tmp_path / "r.txt", "-e .\nsix")])
    assert [one.name for one in found.requirements] == ["idna", "six"]
