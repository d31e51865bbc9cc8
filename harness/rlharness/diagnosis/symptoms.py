"""What an error says is missing."""

import re
from typing import Literal, NamedTuple

from rlharness.diagnosis.places import culprit
from rlharness.logs.tracebacks import Failure

_SHORT_NAMES = {
    "np": "numpy",
    "jnp": "jax.numpy",
    "lax": "jax.lax",
    "tf": "tensorflow",
    "hk": "haiku",
    "ocp": "orbax.checkpoint",
}
_QUOTE = "['\"`\u2018\u2019]"
_SCOPE, _NAME = rf"{_QUOTE}(?P<scope>[\w.]+){_QUOTE}", rf"{_QUOTE}(?P<name>\w+){_QUOTE}"

Kind = Literal["name", "module", "member", "keyword", "arguments"]
_FORMS: list[tuple[Kind, str]] = [
    ("name", rf"(?<!initialized )module {_SCOPE} has no attribute {_NAME}"),
    ("name", rf"cannot import name {_NAME}(?: from {_SCOPE}|$)"),
    ("name", r"^`?(?P<scope>[\w.]+)\.(?P<name>\w+)`? (?:was|is|has been) (?:removed|deprecated)"),
    ("module", rf"No module named {_QUOTE}?(?:(?P<scope>[\w.]+)\.)?(?P<name>\w+)(?![\w.])(?!'; ')"),
    ("module", rf"No module named {_QUOTE}(?P<scope>[\w.]+)\.(?P<name>\w+)'; '"),
    ("member", r"Unrecognized config option: (?P<name>(?P<scope>jax)_\w+)"),
    ("member", rf"{_SCOPE} object has no attribute {_NAME}"),
    ("member", rf"type object {_SCOPE} has no attribute {_NAME}"),
    ("keyword", rf"(?P<scope>[\w.]+)\(\) got an unexpected keyword argument {_NAME}"),
    ("arguments", rf"(?P<scope>[\w.]+)\(\) missing \d+ required [\w-]+ arguments?: {_NAME}"),
    ("arguments", r"(?P<scope>[\w.]+)\(\) (?:takes .* given|got multiple)"),
    ("arguments", r"(?P<scope>[\w.]+)\(\): incompatible (?:function|constructor) arguments"),
]


class Missing(NamedTuple):
    kind: Kind
    scope: str  # the module, the class or the function
    name: str

    @property
    def dotted(self) -> str:
        if self.kind in ("keyword", "arguments"):
            return f"{self.scope}({self.name})"
        return f"{self.scope}.{self.name}".strip(".")


def missing_in(failure: Failure) -> Missing | None:
    for kind, form in _FORMS:
        if found := re.search(form, " ".join(failure.message.split())):
            scope, name = found["scope"] or "", found.groupdict().get("name", "")
            if kind == "name" and not scope:  # Python 3.6 does not name the module
                statement = re.match(r"from (\w[\w.]*) import", _source(failure))
                scope = statement[1] if statement else ""
            return Missing(kind, _in_full(scope) if kind == "name" else scope, name)
    return None


def called_module(failure: Failure, function: str) -> str | None:
    """The module that the failing line calls a function through, if the line shows it."""
    last = re.escape(function.removesuffix(".__init__").rpartition(".")[2])
    call = re.search(rf"(?<![\w.])([\w.]+)\.{last}\(", _source(failure))
    return _in_full(call[1]) if call else None


def holder(failure: Failure, missing: Missing) -> str | None:
    """The module whose own object lacks a member, if the failing line or the name shows it."""
    if missing.name.startswith("jax_"):  # an option of jax.config
        return "jax"
    if missing.scope.startswith(("Mj", "mujoco.")):
        return "mujoco"
    chain = re.search(rf"(?<![\w.])(\w+\.[\w.]+)\.{missing.name}\b", _source(failure))
    return _in_full(chain[1]) if chain else None


def _source(failure: Failure) -> str:
    place = culprit(failure)
    return place.frame.source if place else ""


def _in_full(module: str) -> str:
    root, dot, rest = module.partition(".")
    return _SHORT_NAMES.get(root, root) + dot + rest
