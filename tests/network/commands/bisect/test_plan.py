"""Bad input is refused before anything is built."""

from datetime import date

import pytest
from click.testing import CliRunner
from packaging.version import Version

import support
from rlharness.cli import main
from rlharness.commands.bisect.bisection import Listener
from rlharness.commands.bisect.candidates import ReleaseSearch, choose_python
from rlharness.commands.bisect.plan import Request, make_plan
from rlharness.commands.bisect.run import bisect
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.errors import BadInput
from rlharness.model.progress import silent
from rlharness.packages.releases import Release
from rlharness.search.engine import Engine

pytestmark = pytest.mark.usefixtures("shared_interpreter")

USUAL = "--requirements needs.txt -- true"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    support.tiny_project(tmp_path)
    support.write(tmp_path / "needs.txt", "lib")
    names = ["1.0", "1.1rc1", "1.2", "1.10", "2.0"]
    files = [support.wheel(tmp_path / "files", "lib", name) for name in names]
    dates = {file.name: f"2023-0{month}-01" for month, file in enumerate(files, start=1)}
    monkeypatch.chdir(tmp_path)
    with support.index(tmp_path / "files", dates=dates) as url:
        monkeypatch.setenv("UV_DEFAULT_INDEX", url)
        yield tmp_path


def plan(project, good="1.0", bad="2.0", command=("python", "train.py"), **more):
    file = project / "needs.txt"
    request = Request(package="LIB", good=good, bad=bad, requirements=file, command=command, **more)
    return make_plan(request, load_matrix(), silent)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lib --good 1.0 --bad 2.0 -- true", "either --stack ID or --requirements"),
        ("lib --good 1.0 --bad 2.0 --stack tiny", "either --smoke NAME, or a command"),
        ("lib --good 1.0 --bad 2.0 --stack tiny --smoke trian", "did you mean 'train'"),
        ("lib --good 1.0 --bad 2.0 --requirements none.txt -- true", "cannot read none.txt"),
        (f"../lib --good 1.0 --bad 2.0 {USUAL}", "not a package's name"),
        (f"absent --good 1.0 --bad 2.0 {USUAL}", "no index has a package named absent"),
        (f"lib --good 1.5 --bad 2.0 {USUAL}", "try 1.2 or 1.10"),
        (f"lib --good v1.0.0 --bad 1 {USUAL}", "are both lib 1.0"),
        (f"lib --good old --bad 2.0 {USUAL}", "neither a version nor a day"),
        (f"lib --good 2020-01-01 --bad 2.0 {USUAL}", "no release of lib by 2020-01-01"),
        (f"lib --good 1.0 --bad 2.0 --python-version py3 {USUAL}", "such as 3.12"),
        (f"lib --good 1.0 --bad 2.0 --rule no-such {USUAL}", "unknown rule"),
        (f"all --good 1.0 --bad 2023-01-01 {USUAL}", "must be a day"),
        (f"all --good 2023-02-30 --bad 2023-01-01 {USUAL}", "is not a day"),
        (f"all --good 2023-01-01 --bad 2999-01-01 {USUAL}", "in the future"),
        (f"all --good 0023-01-01 --bad 2023-01-01 {USUAL}", "is before 2005"),
        ("all --good 2023-01-01 --bad 2023-02-01 -- true", "either --stack ID or --requirements"),
        ("all --good tiny --bad tinny -- true", "did you mean 'tiny'"),
        ("all --good tiny --bad Tiny -- true", "are both tiny"),
        ("all --good tiny --bad files -- true", "rlharness freeze"),
        ("all --good tiny --bad 3.12-jax0.6.2", "either --smoke NAME, or a command"),
        (f"all --good tiny --bad 3.12-jax0.6.2 {USUAL}", "bring their own packages"),
        (f"lib --good 1.0 --bad 2.0 --metric (.+) {USUAL}", "give one of --same"),
        (f"lib --good 1.0 --bad 2.0 --metric (.+) --same --at-least 0 {USUAL}", "give one of"),
        (f"lib --good 1.0 --bad 2.0 --same {USUAL}", "--same needs a number"),
        (f"lib --good 1.0 --bad 2.0 --metric (.+ --same {USUAL}", "not a regular expression"),
        (f"lib --good 1.0 --bad 2.0 --metric .+ --same {USUAL}", "exactly one (group)"),
        (f"lib --good 1.0 --bad 2.0 --metric (.+) --at-least nan {USUAL}", "a finite number"),
        (f"lib --good 1.0 --bad 2.0 --tolerance 1 {USUAL}", "goes with --same"),
        ("lib --good 1 --bad 2 --stack tiny --smoke d4pg --metric (.) --same", "its own numbers"),
    ],
)
def test_bad_input(project, arguments, message):
    done = CliRunner().invoke(main, ["bisect", *arguments.split()])
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert not (project / "reports").exists()


@pytest.mark.parametrize(
    ("good", "bad", "expected"),
    [
        ("1.0", "2.0", "1.0 1.2 1.10 2.0"),
        ("2", "v1.1rc1", "2.0 1.10 1.2 1.1rc1"),
        ("2023-02-15", "2023/4/1", "1.0 1.2 1.10"),
    ],
)
def test_candidates_run_from_good_to_bad(project, good, bad, expected):
    search = ReleaseSearch(plan(project, good, bad), Engine(project, project))
    assert [one.name for one in search.candidates()] == expected.split()


def test_the_python_is_of_the_older_ends_time_or_the_nearest_that_runs_both(project):
    def end(*minors):
        wheels = frozenset(f"3.{minor}" for minor in minors)
        return Release(Version("1"), date(2023, 5, 1), False, wheels, frozenset())

    assert choose_python(plan(project), [end(9, 10, 11), end(9, 10, 11)]) == "3.10"
    assert choose_python(plan(project), [end(10, 12, 13), end(12, 13)]) == "3.12"
    with pytest.raises(BadInput, match=r"the nearest that does is 3\.12"):
        choose_python(plan(project, python_version="3.10"), [end(10, 12), end(12)])
    with pytest.raises(BadInput, match="no Python runs both"):
        choose_python(plan(project), [end(9), end(12)])


@pytest.mark.slow
def test_only_the_same_search_of_the_same_code_resumes(project):
    class InterruptAfterOneStep(Listener):
        def step_ended(self, step):
            raise KeyboardInterrupt(step.resumed)

    def resumes(**changed):
        request = plan(project, python_version=support.PYTHON, **changed).request
        with pytest.raises(KeyboardInterrupt) as interrupt:
            bisect(request, load_matrix(), InterruptAfterOneStep())
        return interrupt.value.args[0]

    assert not resumes()
    support.write(project / "checkpoint.pkl", "written by the training")
    assert resumes()
    assert not resumes(restart=True)
    assert not resumes(bad="1.10")
    assert resumes()
    assert not resumes(command=("python", "train.py", "--fast"))
    assert not resumes()  # that search wrote over the log, which names its command
    assert resumes()
    support.write(project / "train.py", "edited")
    assert not resumes()
