import pytest

from rlharness.commands.revive.gin_files import lacking, own_fault
from rlharness.logs.tracebacks import Failure
from support import write


def unknown(reference):
    message = f"No configurable matching {reference}."
    return Failure(
        **{**dict.fromkeys(Failure._fields, ()), "type": "ValueError", "message": message}
    )


@pytest.fixture
def project(tmp_path):
    write(tmp_path / "rl/loss_helpers.py", "def new_decaying_epsilon(): pass\nclass Late: pass")
    lines = ["# @loss_helpers.old_decaying_epsilon", "A.fn = @loss_helpers.old_decaying_epsilon"]
    write(tmp_path / "configs/a.gin", "\r\n".join([*lines, "Runner.steps = 1"]))
    return tmp_path


@pytest.mark.parametrize("scope", ["", "train/"])
def test_a_name_that_the_projects_module_lacks(project, scope):
    cause = unknown(f"reference '@{scope}loss_helpers.old_decaying_epsilon()'")
    assert own_fault(cause, project) == (
        "configs/a.gin, line 2, names loss_helpers.old_decaying_epsilon, and the project's "
        "rl/loss_helpers.py has no old_decaying_epsilon. "
        "The nearest that it has is new_decaying_epsilon."
    )


def test_a_name_that_is_defined_but_was_not_registered(project):
    assert "rl/loss_helpers.py defines it" in own_fault(unknown("'Late'"), project)


@pytest.mark.parametrize("name", ["Runner", "dqn_agent.identity_epsilon"])
def test_a_name_that_may_be_a_librarys_is_not_the_projects_own_bug(project, name):
    assert own_fault(cause := unknown(f"'{name}'"), project) is None
    assert f"names {name}, which the project does not define" in lacking(cause, project)
