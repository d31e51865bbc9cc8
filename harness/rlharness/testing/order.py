"""What to run, handed to each of pytest's processes in a variable."""

import os
from pathlib import Path

import msgspec

from rlharness.cells.plan import Cell, Selection, plan
from rlharness.matrix.read import load_matrix

ORDER = "RLHARNESS_PYTEST_ORDER"


class Order(msgspec.Struct):
    matrix: str
    selection: Selection
    out: str
    slots: str
    cores: int

    @classmethod
    def current(cls) -> "Order":
        return msgspec.json.decode(os.environ[ORDER], type=cls)

    def cells(self) -> list[Cell]:
        return plan(load_matrix(Path(self.matrix)), self.selection)
