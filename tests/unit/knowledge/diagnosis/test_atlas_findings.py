import pytest

from own_atlas import write_atlas
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.diagnose import diagnose
from rlharness.knowledge.diagnosis.installation import Installation


@pytest.fixture
def findings(tmp_path):
    write_atlas(tmp_path, {"lib": ["WWF.F", "xWWWW"]})
    knowledge = Knowledge(rules={}, project=tmp_path)
    return lambda log="", **packages: diagnose(log, Installation(packages), knowledge).findings


def test_a_measured_clash_is_named_with_a_fix_on_each_side(findings):
    (found,) = findings(lib="1", core="3")
    assert (found.kind, found.packages, found.confidence) == ("drift", ["lib", "core"], "proven")
    assert sorted(found.fix) == ["core<=2", "lib>=2"]
    assert found.explanation.endswith("fails: AttributeError: It is gone.")


def test_an_inferred_clash_is_not_shown_as_measured(findings):
    (found,) = findings(lib="1", core="4")
    assert (found.confidence, "is likely to fail" in found.explanation) == ("inferred", True)


@pytest.mark.parametrize("core", ["2", "3.dev1", "9", ""])
def test_a_pair_that_works_or_is_not_in_the_atlas_gives_nothing(findings, core):
    assert findings(lib="1", core=core) == []


def test_a_failing_pair_explains_only_its_own_kind_of_error(findings):
    def packages(file, error):
        log = f'Traceback (most recent call last):\n  File "{file}", line 1, in f\n    g()\n{error}'
        return [one.packages for one in findings(log, lib="1", core="3") if one.kind == "drift"]

    assert packages("/v/site-packages/lib/a.py", "AttributeError: It 'x' is gone.") == [
        ["lib", "core"]
    ]
    assert packages("/v/site-packages/lib/a.py", "AttributeError: 'None' object has no") == []
    assert packages("/v/site-packages/lib/a.py", "FileNotFoundError: data") == []
    assert packages("train.py", "AttributeError: It is gone.") == []


SEEN = "ValueError: the frame of core 3.1 has no such colour (/tmp/a.py)"
MET = "ValueError: the frame of core 4.0 has no such colour (/home/b.py)"


@pytest.fixture
def answer(tmp_path):
    write_atlas(tmp_path, {"lib": ["WWFFF", "FFWWF", "FFFWW"]}, error=SEEN)
    squares = tmp_path / "atlas/squares/lib+core.jsonl"
    first, rest = squares.read_text().split('{"version": "2"', 1)
    squares.write_text(first + '{"version": "2"' + rest.replace(SEEN, "OSError: another"))
    knowledge = Knowledge(rules={}, project=tmp_path)

    def run(file, error=MET, **packages):
        log = f'Traceback (most recent call last):\n  File "{file}", line 1, in f\n{error}'
        found = diagnose(log, Installation(packages), knowledge).findings
        return [(sorted(one.fix), bool(one.guess)) for one in found]

    return run


def test_a_measured_error_names_an_installed_pair_that_the_traceback_lacks(answer):
    assert answer("train.py", lib="1", core="3") == [(["core<=2", "lib>=2,<=2"], False)]
    assert answer("train.py", lib="1", core="2") == []
    assert answer("train.py", "ValueError: the frame has some other fault", lib="1", core="3") == []


def test_without_versions_the_fixes_leave_every_release_that_gave_the_error(answer):
    assert answer("/v/site-packages/lib/a.py") == [(["core<=2", "lib>=2"], False)]
    assert answer("/v/site-packages/lib/a.py", core="5") == [(["core<=2", "lib>=3"], False)]
    assert answer("/v/site-packages/lib/a.py", core="1") == []


def test_with_one_version_and_no_frame_of_the_library_it_is_a_guess(answer):
    assert answer("train.py", lib="1") == [(["core<=2", "lib>=2"], True)]
    assert answer("/v/site-packages/other/a.py") == []
