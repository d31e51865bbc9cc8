"""Locked reinforcement-learning stacks, proven by trainings that must really learn.

The names below are public. The modules behind them are not.
"""

from importlib import import_module

_HOME_OF = {
    "load_matrix": "knowledge.rulebook",
    "Selection": "cells.plan",
    "plan": "cells.plan",
    "run_cell": "cells.run",
    "read_results": "system.stored",
    "HarnessError": "model.errors",
}
__all__ = ["HarnessError", "Selection", "load_matrix", "plan", "read_results", "run_cell"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rlharness.cells.plan import Selection, plan
    from rlharness.cells.run import run_cell
    from rlharness.knowledge.rulebook import load_matrix
    from rlharness.model.errors import HarnessError
    from rlharness.system.stored import read_results


def __getattr__(name: str) -> object:
    """On first use, so that each command imports only what it needs."""
    if name not in _HOME_OF:
        raise AttributeError(f"module 'rlharness' has no attribute {name!r}")
    return getattr(import_module(f"rlharness.{_HOME_OF[name]}"), name)
