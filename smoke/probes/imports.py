"""Import the packages that are named as arguments. It is all that a package with no probe gets."""

import importlib
import re
import sys
import sysconfig
from pathlib import Path


def plain(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


for record in Path(sysconfig.get_path("purelib")).glob("*.dist-info/RECORD"):
    package = plain(record.parent.name.partition("-")[0])
    if package in map(plain, sys.argv[1:]):
        listed = record.read_text(encoding="utf-8")
        modules = set(re.findall(r"^([A-Za-z]\w*)(?:/__init__)?\.py,", listed, re.MULTILINE))
        # Some wheels also hold their `tests` or `examples`.
        named = {module for module in modules if plain(module) in package}
        for module in sorted(named or (modules if len(modules) == 1 else ())):
            importlib.import_module(module)
            print("imported", module)
