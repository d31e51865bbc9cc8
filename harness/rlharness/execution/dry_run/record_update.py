"""Runs inside a stack while it trains on the CPU. It notes beside itself which frameworks the
training loads, and saves JAX's update as it would be lowered for a GPU.

The update is the program with the largest backward pass, or failing that the largest of all. Size
alone would not do: a simulator's physics may take gradients too.
"""

from __future__ import annotations

import os
import sys
from typing import Any, Iterator

_FOLDER = os.path.dirname(__file__)
# A failed `import torch` looks for the package too, but for nothing inside it.
_INSIDE = {"torch._C": "torch", "tensorflow.python": "tensorflow"}
_LOWERING = "jax._src.interpreters.mlir"


def _programs_in(equation: Any) -> Iterator[Any]:
    for value in equation.params.values():
        for part in value if isinstance(value, (tuple, list)) else [value]:
            if hasattr(part, "eqns"):
                yield part


def _rank(program: Any) -> tuple[int, int]:
    """How many of its operations belong to a backward pass, and how many it has in all."""
    backward = total = 0
    for equation in program.eqns:
        inner = [_rank(part) for part in _programs_in(equation)]
        size = 1 + sum(size for _, size in inner)
        is_backward = any(
            type(entry).__name__ == "Transform" and entry.name == "transpose"
            for entry in equation.source_info.name_stack.stack
        )
        backward += size if is_backward else sum(count for count, _ in inner)
        total += size
    return backward, total


def _free_axes(program: Any) -> set[Any]:
    """The names of the axes that it sums over and that a pmap around it gave."""
    effects = [*program.effects, *(x for equation in program.eqns for x in equation.effects)]
    return {effect.name for effect in effects if type(effect).__name__ == "NamedAxisEffect"}


def _exported(program: Any) -> bytes:
    import dataclasses
    import importlib
    import pickle

    jax, export, core = map(importlib.import_module, ["jax", "jax.export", "jax.extend.core"])
    shapes = [jax.ShapeDtypeStruct(value.shape, value.dtype) for value in program.in_avals]
    function = core.jaxpr_as_fun(program)
    for axis in _free_axes(program):  # the body of a pmap runs here as if on one card
        function = jax.vmap(function, in_axes=None, axis_name=axis, axis_size=1)
    function = jax.jit(function)
    # The same release compiles it, so its calls into jaxlib need not be stable ones.
    calls = function.trace(*shapes).lower(lowering_platforms=("cuda",)).as_text()
    targets = {text.partition("(")[0] for text in calls.split("stablehlo.custom_call @")[1:]}
    allowed = [export.DisabledSafetyCheck.custom_call(target) for target in targets]
    exported = export.export(function, platforms=["cuda"], disabled_checks=allowed)(*shapes)
    return pickle.dumps(dataclasses.replace(exported, _get_vjp=None))


def _exported_part(program: Any, has_gradient: bool) -> bytes:
    """A program that calls back into Python cannot be saved, but its inner loop may be."""
    try:
        return _exported(program)
    except Exception:
        parts = (part for equation in program.eqns for part in _programs_in(equation))
        inner = max(parts, key=_rank, default=None)
        if inner is None or bool(_rank(inner)[0]) != has_gradient:
            raise
        return _exported_part(inner, has_gradient)


class _Watcher:
    """An import hook that finds nothing, and a wrapper around JAX's lowering."""

    def __init__(self) -> None:
        self._lower: Any = None
        self._best = (0, 0)
        self._is_saving = False

    def find_spec(self, name: str, *_: object) -> None:
        if name in _INSIDE:
            _write(f"loaded-{_INSIDE[name]}", b"")
        if self._lower is None and name.startswith("jax."):
            lowering: Any = sys.modules.get(_LOWERING)
            if hasattr(lowering, "lower_jaxpr_to_module"):
                self._lower = lowering.lower_jaxpr_to_module
                lowering.lower_jaxpr_to_module = self._lower_and_save

    def _lower_and_save(self, name: str, program: Any, *rest: Any, **options: Any) -> Any:
        lowered = self._lower(name, program, *rest, **options)
        if not self._is_saving:
            self._is_saving = True
            try:
                self._save(name, program)
            except Exception as error:  # the training must not notice
                _write("unsaved", f"{type(error).__name__}: {error}".encode())
            finally:
                self._is_saving = False
        return lowered

    def _save(self, name: str, program: Any) -> None:
        import re

        _write("loaded-jax", b"")
        rank = backward, size = _rank(program)
        has_gradient = backward > 0
        if rank > self._best:
            self._best = rank
            if has_gradient:
                _write("gradient", b"")
            name = re.sub(r"^jit_|^jit\((.*)\)$", r"\1", name)
            # Left empty if it cannot be saved, so that no lesser program passes for the update.
            file = f"update-{has_gradient:d}-{backward:09d}-{size:09d}"
            _write(file, b"")
            _write(file, name.encode() + b"\n" + _exported_part(program, has_gradient))


def _write(name: str, content: bytes) -> None:
    """Whole or not at all, since the process may be stopped, and others write here too."""
    draft = os.path.join(_FOLDER, f"draft-{os.getpid()}")
    try:
        with open(draft, "wb") as file:
            file.write(content)
        os.replace(draft, os.path.join(_FOLDER, name))
    except OSError:
        pass


def watch() -> None:
    watcher: Any = _Watcher()
    sys.meta_path.insert(0, watcher)
