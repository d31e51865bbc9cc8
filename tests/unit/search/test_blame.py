import pytest

from rlharness.logs.tracebacks import Failure, Frame
from rlharness.search.blame import Blame, blame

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
]


@pytest.mark.parametrize(
    ("files", "message", "expected", "user"),
    [
        (
            ["optax/__init__.py", "chex/_src/pytypes.py", "jax/_src/deprecations.py"],
            "module 'jax.random' has no attribute 'KeyArray'",
            Blame(["jax", "chex", "optax"], "jax"),
            "chex",
        ),
        (
            ["jax/_src/scipy/linalg.py"],
            "module 'scipy.linalg' has no attribute 'tril'",
            Blame(["jax"], "scipy"),
            "jax",
        ),
        (
            ["haiku/__init__.py", "haiku/_src/base.py"],
            "No module named 'typing_extensions'",
            Blame(["dm-haiku"], absent="typing_extensions"),
            "dm-haiku",
        ),
        (
            ["my_lib.py", "tensorflow_probability/python/ops.py"],
            "No module named 'jax.abstract_arrays'",
            Blame(["tfp-nightly", "my-lib"], "jax"),
            "tfp-nightly",
        ),
        (["jaxlib/a.py"], "_ARRAY_API not found", Blame(["jaxlib"], "numpy"), "jaxlib"),
        ([], "module 'chex' has no attribute 'typo'", Blame([], "chex"), None),
        (["chex/a.py", "decorator.py", "chex/b.py"], "something else", Blame(["chex"]), "chex"),
        (["chex/a.py", "decorator.py"], "its own", Blame(["decorator", "chex"]), "decorator"),
        (["optax/a.py", "jax/b.py"], "something else", Blame(["jax", "optax"]), "jax"),
    ],
)
def test_an_error_lies_between_a_user_and_a_provider(files, message, expected, user):
    paths = ["probe.py", *(f"<env>/lib/python3.10/site-packages/{file}" for file in files)]
    cause = Failure("Error", message, tuple(Frame(path, "1", "<module>") for path in paths))
    found = blame(cause, INSTALLED)
    assert (found, found.user) == (expected, user)


def test_a_package_that_hides_its_frames_is_known_by_the_class_of_its_error():
    paths = [f"<env>/site-packages/{file}" for file in ("my_lib/step.py", "numpy/core/numeric.py")]
    frames = tuple(Frame(path, "1", "step") for path in paths)
    cause = Failure("jax.errors.TracerArrayConversionError", "It was called on a tracer", frames)
    assert blame(cause, INSTALLED).callers == ["jax", "numpy", "my-lib"]
