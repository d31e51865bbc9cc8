"""Sharing bytecode between environments.

Only what a smoke imports is ever compiled, by Python itself. Where two environments link to the
same source file, its bytecode serves both.
"""

import os
from contextlib import suppress
from pathlib import Path


def adopt_bytecode(prefix: Path, relatives: list[Path]) -> None:
    for relative in relatives:
        for place, _, names in os.walk(relative / "lib"):
            if place.endswith("/__pycache__"):
                theirs = Path(place)
                ours = prefix / theirs.relative_to(relative)
                for name in names:
                    source = f"{name.partition('.')[0]}.py"
                    with suppress(OSError):
                        if (theirs.parent / source).samefile(ours.parent / source):
                            ours.mkdir(exist_ok=True)
                            (ours / name).hardlink_to(theirs / name)
