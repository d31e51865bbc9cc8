import pytest

from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.attribution import Attribution, attribute
from rlharness.knowledge.diagnosis.failure import analyse
from rlharness.logs.tracebacks import Failure, Frame

INSTALLED = [
    "jax",
    "jaxlib",
    "chex",
    "optax",
    "dm-haiku",
    "scipy",
    "tfp-nightly",
    "my-lib",
    "numpy",
    "decorator",
    "setuptools",
]


@pytest.mark.parametrize(
    ("files", "message", "expected", "user"),
    [
        (
            ["optax/__init__.py", "chex/_src/pytypes.py", "jax/_src/deprecations.py"],
            "module 'jax.random' has no attribute 'KeyArray'",
            Attribution(["jax", "chex", "optax"], "jax"),
            "chex",
        ),
        (
            ["jax/_src/scipy/linalg.py"],
            "module 'scipy.linalg' has no attribute 'tril'",
            Attribution(["jax"], "scipy"),
            "jax",
        ),
        (
            ["haiku/__init__.py", "haiku/_src/base.py"],
            "No module named 'typing_extensions'",
            Attribution(["dm-haiku"], absent="typing_extensions"),
            "dm-haiku",
        ),
        (
            ["my_lib.py", "tensorflow_probability/python/ops.py"],
            "No module named 'jax.abstract_arrays'",
            Attribution(["tfp-nightly", "my-lib"], "jax"),
            "tfp-nightly",
        ),
        (
            ["chex/a.py"],
            "No module named 'pkg_resources'",
            Attribution(["chex"], "setuptools"),
            "chex",
        ),
        (["jaxlib/a.py"], "_ARRAY_API not found", Attribution(["jaxlib"], "numpy"), "jaxlib"),
        ([], "module 'chex' has no attribute 'typo'", Attribution([], "chex"), None),
        (
            ["chex/a.py", "decorator.py", "chex/b.py"],
            "something else",
            Attribution(["chex"]),
            "chex",
        ),
        (["chex/a.py", "decorator.py"], "its own", Attribution(["decorator", "chex"]), "decorator"),
        (["optax/a.py", "jax/b.py"], "something else", Attribution(["jax", "optax"]), "jax"),
    ],
)
def test_an_error_lies_between_a_user_and_a_provider(files, message, expected, user):
    paths = ["probe.py", *(f"<env>/lib/python3.10/site-packages/{file}" for file in files)]
    cause = Failure("Error", message, tuple(Frame(path, "1", "<module>") for path in paths))
    found = attribute(cause, INSTALLED)
    assert (found, found.user) == (expected, user)


def test_a_package_that_hides_its_frames_is_known_by_the_class_of_its_error():
    paths = [f"<env>/site-packages/{file}" for file in ("my_lib/step.py", "numpy/core/numeric.py")]
    frames = tuple(Frame(path, "1", "step") for path in paths)
    cause = Failure("jax.errors.TracerArrayConversionError", "It was called on a tracer", frames)
    assert attribute(cause, INSTALLED).callers == ["jax", "numpy", "my-lib"]


def test_gin_only_passes_a_call_on_for_a_search_as_for_a_diagnosis():
    files = "dopamine/jax/agents/dqn/dqn_agent.py", "gin/config.py", "optax/_src/alias.py"
    frames = tuple(Frame(f"<env>/site-packages/{file}", "1", "create") for file in files)
    cause = Failure("TypeError", "adam() got an unexpected keyword argument 'epsilon'", frames)
    suspects = attribute(cause, ["dopamine-rl", "gin-config", "optax"]).suspects
    assert suspects == analyse(cause, Knowledge()).packages == ["optax", "dopamine-rl"]
