import random

import pytest
from packaging.specifiers import SpecifierSet

from rlharness.model.errors import BadInput
from rlharness.packages.project.find import read_project
from rlharness.packages.project.pyproject import poetry_bounds
from support import write


def read(folder, name, text):
    write(folder / name, text)
    return read_project(folder)


def texts(requirements):
    return [str(one).replace("@ ", " @ ").replace("  ", " ") for one in requirements]


def test_requirements_as_old_pips_took_them(tmp_path):
    write(tmp_path / "base.txt", "Absl_Py==1.3.0")
    found = read(
        tmp_path,
        "requirements.txt",
        """\
        --find-links https://example.invalid/links.html
        --pre
        -r base.txt
        gym[atari] >= 0.17  # a comment
        opencv-python>=3.
        -e .
        -e ./third_party/maze
        -e git://example.invalid/a/b.git@v1#egg=maze
        git+https://example.invalid/a/d4rl.git@master
        certifi @ file:///build/certifi/work
        """,
    )
    assert texts(found.requirements) == [
        "absl-py==1.3.0",
        "gym[atari]>=0.17",
        "opencv-python>=3",
        "maze @ git+https://example.invalid/a/b.git@v1",
        "d4rl @ git+https://example.invalid/a/d4rl.git@master",
    ]
    assert found.find_links == ["https://example.invalid/links.html"]
    assert [*found.skipped.values()] == [[".", "./third_party/maze"], ["certifi"]]
    assert found.options.pre_releases == [":all:"]


@pytest.mark.parametrize(
    "text",
    [
        "gym==0.18.0\nnumpy==1.19.5\n",
        "$ pip freeze\n\nGym==0.18.0\nNumPy==1.19.5",
        "Package Version\n------- -------\ngym     0.18.0\nnumpy   1.19.5\n",
        "gym=0.18.0=pypi_0\nlibgcc-ng=9.1.0=hdf63c60_0\nnumpy=1.19.5=py38h1_0\n",
        "# Name Version Build Channel\ngym  0.18.0  pypi_0  pypi\nnumpy  1.19.5  py38h1_0\n"
        "zlib  1.2.11  h7b6447c_3\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_pasted_list_in_any_form(tmp_path, text, encoding):
    (tmp_path / "Requirements.TXT").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert texts(read_project(tmp_path).requirements) == ["gym==0.18.0", "numpy==1.19.5"]


@pytest.mark.parametrize(
    ("spec", "requirement"),
    [
        ("jaxlib=*=*cuda*", "jaxlib"),
        ("numpy=1.18|1.19", "numpy==1.19"),
        ("numpy 1.18.*|1.19.*", "numpy==1.19.*"),
        ("numpy==1.19.*", "numpy==1.19.*"),
        ("numpy==1.19", "numpy==1.19"),
        ("numpy=1.19.2", "numpy==1.19.2"),
        ("numpy=1.20.0rc1", "numpy==1.20.0rc1"),
        ("numpy>=1.19,!=1.20.*", "numpy!=1.20.*,>=1.19"),
        ("numpy[version='>=1.19']", "numpy>=1.19"),
        ("unheard-of=1.0=pypi_0", "unheard-of==1.0"),
    ],
)
def test_a_conda_spec_means_what_it_does_to_conda(tmp_path, spec, requirement):
    found = read(tmp_path, "environment.yml", f"dependencies:\n- {spec}")
    assert texts(found.requirements) == [requirement]


@pytest.mark.parametrize("spec", ["numpy=>=<", "num*", "=1.0", "numpy=1.19 ["])
def test_what_is_no_conda_spec_is_refused(tmp_path, spec):
    with pytest.raises(BadInput, match=r"environment\.yml"):
        read(tmp_path, "environment.yml", f'dependencies:\n- "{spec}"')


def test_conda_names_count_only_where_they_are_known(tmp_path):
    found = read(
        tmp_path,
        "environment.yml",
        """\
        dependencies:
        - python=3.8.5
        - pip>=18
        - cudatoolkit=11.1
        - pytorch::pytorch=1.9
        - numpy=1.19.2=py38_0
        - scipy >=1.5
        - pip:
          - gym==0.18.0
        """,
    )
    assert texts(found.requirements) == [
        "torch==1.9.*",
        "numpy==1.19.2",
        "scipy>=1.5",
        "gym==0.18.0",
    ]
    assert found.python == SpecifierSet("==3.8.*")
    assert [*found.skipped.values()] == [["pip", "cudatoolkit"]]


def test_pep_621(tmp_path):
    found = read(
        tmp_path,
        "pyproject.toml",
        """\
        [project]
        requires-python = ">=3.9,<3.11"
        dependencies = ["tyro>=0.9"]
        optional-dependencies = { jax = ["flax==0.6.8"] }
        """,
    )
    assert (texts(found.requirements), texts(found.optional)) == (["tyro>=0.9"], ["flax==0.6.8"])
    assert found.python == SpecifierSet(">=3.9,<3.11")


def test_poetry_and_its_lock(tmp_path):
    write(tmp_path / "poetry.lock", '[[package]]\nname = "Flax"\nversion = "0.6.9"')
    found = read(
        tmp_path,
        "pyproject.toml",
        """\
        [tool.poetry.dependencies]
        python = "^3.8"
        flax = "^0.6.8"
        gym = { version = "0.23.1", extras = ["box2d"], python = "<3.11" }
        maze = { git = "https://example.invalid/maze.git", rev = "abc" }
        nets = "git+https://example.invalid/nets"
        tensorflow = { version = "*", optional = true }
        """,
    )
    assert texts(found.requirements) == [
        "flax==0.6.9",
        'gym[box2d]==0.23.1; python_version < "3.11"',
        "maze @ git+https://example.invalid/maze.git@abc",
        "nets @ git+https://example.invalid/nets",
    ]
    assert (texts(found.optional), found.python) == (["tensorflow"], SpecifierSet(">=3.8,<4"))


@pytest.mark.parametrize(
    ("poetry", "standard"),
    [
        ("^1.2.3", ">=1.2.3,<2"),
        ("^0.2.3", ">=0.2.3,<0.3"),
        ("^0.0.3", ">=0.0.3,<0.0.4"),
        ("^0.0", ">=0.0,<0.1"),
        ("~1.2.3", ">=1.2.3,<1.3"),
        ("~1", ">=1,<2"),
        ("1.2.*", "==1.2.*"),
        (">= 1.2 < 1.5", ">=1.2,<1.5"),
        ("~2.7 || ^3.6", ">=3.6,<4"),
    ],
)
def test_poetry_bounds(poetry, standard):
    assert poetry_bounds(poetry) == SpecifierSet(standard)


def test_a_setup_py_that_computes_its_lists_runs_in_a_copy(tmp_path):
    found = read(
        tmp_path,
        "setup.py",
        """\
        import setuptools
        from setuptools.command import build_py
        class Build(build_py.build_py): pass
        open("litter", "w").close()
        version = "2.4"
        setuptools.setup(
            packages=setuptools.find_packages(),
            install_requires=["numpy"] + [f"tensorflow=={version}"],
            extras_require={"examples": "gym<0.21"},
            python_requires=">=3.6.*",
        )
        """,
    )
    assert texts(found.requirements + found.optional) == ["numpy", "tensorflow==2.4", "gym<0.21"]
    assert found.python == SpecifierSet(">=3.6")
    assert not (tmp_path / "litter").exists()


def test_a_setup_py_that_crashes_is_passed_over(tmp_path):
    found = read(tmp_path, "setup.py", "open('README.rst')")
    assert "FileNotFoundError" in next(iter(found.skipped))


def test_the_main_list_comes_after_the_packaging_and_other_lists_are_optional(tmp_path):
    write(tmp_path / "setup.cfg", "[options]\ninstall_requires =\n  gym\n  numpy>=1\n")
    write(tmp_path / "requirements-dev.txt", "pytest==6.0")
    write(tmp_path / "env_config.yaml", "level: CartPole")
    found = read(tmp_path, "requirements.txt", "gym==0.18.0")
    assert texts(found.requirements) == ["gym", "numpy>=1", "gym==0.18.0"]
    assert texts(found.optional) == ["pytest==6.0"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("requirements.txt", "six\nnumpy=>1.2", "line 2"),
        ("requirements.txt", "-r requirements.txt", "includes itself"),
        ("requirements.txt", "-r gone.txt", "cannot read"),
        ("requirements.txt", "".join(f"p{n}\n" for n in range(1001)), "limit of 1000"),
        ("pyproject.toml", "[project", "not valid TOML"),
        ("pyproject.toml", "project = 3", "not laid out"),
        ("pyproject.toml", "tool.poetry.dependencies.gym = 'latest'", "Poetry cannot read"),
        ("pyproject.toml", "tool.poetry.dependencies.gym = 3", "not laid out"),
        ("environment.yml", "- a\n- b", "no list of `dependencies`"),
        ("environment.yml", "a: [", "not valid YAML"),
        ("setup.cfg", "no section", "not valid"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_named(tmp_path, name, text, message):
    with pytest.raises(BadInput, match=message):
        read(tmp_path, name, text)


def test_any_line_is_read_or_refused(tmp_path):
    pieces = [*"=<>~![];@ .*#,+/-", "==", "gym", "1.2", "python", "git+https://h/x", "-e ", "py3_0"]
    generator, outcomes = random.Random(0), set()
    for _ in range(400):
        line = "".join(generator.choices(pieces, k=generator.randint(1, 6)))
        try:
            outcomes.add(len(read(tmp_path, "requirements.txt", line).requirements))
        except BadInput:
            outcomes.add("refused")
    assert outcomes == {0, 1, "refused"}
