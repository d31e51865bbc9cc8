"""Runs inside a stack while it trains on the CPU. It notes beside itself which frameworks the
training loads, and saves JAX's update as it would be lowered for a GPU.

The update is the largest program that takes a gradient, or failing that the largest of all.
"""

from __future__ import annotations

import os
import sys
from typing import Any, Iterator

_FOLDER = os.path.dirname(__file__)
# A failed `import torch` looks for the package too, but for nothing inside it.
_INSIDE = {"torch._C": "torch", "tensorflow.python": "tensorflow"}
_LOWERING = "jax._src.interpreters.mlir"


def _inner_programs(program: Any) -> Iterator[Any]:
    for equation in program.eqns:
        for value in equation.params.values():
            for part in value if isinstance(value, (tuple, list)) else [value]:
                if hasattr(part, "eqns"):
                    yield part


def _rank(program: Any) -> tuple[bool, int]:
    """Whether it takes a gradient, and its number of operations."""
    inner = [_rank(part) for part in _inner_programs(program)]
    has_gradient = any(has for has, _ in inner) or any(
        "transpose(" in str(equation.source_info.name_stack) for equation in program.eqns
    )
    return has_gradient, len(program.eqns) + sum(size for _, size in inner)


def _exported(program: Any) -> bytes:
    import dataclasses
    import importlib
    import pickle

    jax, export, core = map(importlib.import_module, ["jax", "jax.export", "jax.extend.core"])
    shapes = [jax.ShapeDtypeStruct(value.shape, value.dtype) for value in program.in_avals]
    function = jax.jit(core.jaxpr_as_fun(program))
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
        inner = max(_inner_programs(program), key=_rank, default=None)
        if inner is None or _rank(inner)[0] != has_gradient:
            raise
        return _exported_part(inner, has_gradient)


class _Watcher:
    """An import hook that finds nothing, and a wrapper around JAX's lowering."""

    def __init__(self) -> None:
        self._lower: Any = None
        self._best = (False, 0)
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
        rank = has_gradient, size = _rank(program)
        if rank > self._best:
            self._best = rank
            if has_gradient:
                _write("gradient", b"")
            name = re.sub(r"^jit_|^jit\((.*)\)$", r"\1", name)
            saved = name.encode() + b"\n" + _exported_part(program, has_gradient)
            _write(f"update-{has_gradient:d}-{size:09d}", saved)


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
