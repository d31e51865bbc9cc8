import ast
import random

import pytest

from rlharness.packages.python_source import absolute_name, imports_in, imports_of

STATEMENTS = [
    "import a.b, c as d",
    "from . import e",
    "from ..f.g import (\n    h,  # see (1)\n    i as j,\n)",
    "from k import l, \\\n    m",
    "from n import *  # all; of it",
    "x = 1; import o; import p",
    "try: import q\nexcept ImportError: pass",
    "def f():\n    import r",
    "important = 'import'",
]


def test_statements_are_found_even_in_a_file_that_does_not_parse():
    generator = random.Random(0)
    for _ in range(100):
        source = "\n".join(generator.choices(STATEMENTS, k=4))
        expected = sorted(one for node in ast.walk(ast.parse(source)) for one in imports_of(node))
        assert sorted(imports_in(f"syntax of $ the future\n{source}")) == expected


def test_what_an_import_binds():
    assert list(imports_in("import a.b, c.d as e\nfrom .f import g as h")) == [
        ("a.b", "a", "a"),
        ("c.d", "e", "c.d"),
        (".f.g", "h", ".f.g"),
    ]


@pytest.mark.parametrize(
    ("name", "package", "full"),
    [
        ("x", "a", "x"),
        (".x", "a.b", "a.b.x"),
        ("..x", "a.b", "a.x"),
        (".", "a", "a"),
        (".x", "", "x"),
    ],
)
def test_a_relative_name_starts_from_its_package(name, package, full):
    assert absolute_name(name, package) == full
