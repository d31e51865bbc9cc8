from textwrap import dedent

from tools.api_index.histories import fold, trim_uses
from tools.api_index.modules import ModuleReader


def history_of(root, *releases):
    reader = ModuleReader()
    modules = [
        {
            name: reader.read(dedent(source), name, is_package=name == root)
            for name, source in release.items()
        }
        for release in releases
    ]
    return fold(modules, [root])


def test_a_name_is_followed_through_the_ways_in_which_it_can_go():
    history = history_of(
        "lib",
        {"lib": "from .core import *", "lib.core": "def old(): ...\n_hidden = 1"},
        {"lib": "_deprecations = {'old': ('going', _old)}\nif TYPE_CHECKING:\n  from x import old"},
        {"lib": "_deprecations = {'old': ('gone', None)}\nif TYPE_CHECKING:\n  from x import old"},
        {"lib": "try:\n  from x import old\nexcept ImportError:\n  pass"},
        {"lib": "import old\ndel old"},
    )
    assert history.releases_with("lib", "old") == 0b01011
    assert history.releases_with("lib", "core") == history.modules["lib.core"] == 0b00001
    assert history.releases_with("lib", "_hidden") == 0


def test_a_definition_within_a_string_is_no_definition():
    source = 'TEXT = """\ndef inside(): ...\n"""\n@wrap\ndef outside[T](x: T): ...\n'
    history = history_of("lib", {"lib": source})
    assert (history.releases_with("lib", "inside"), history.releases_with("lib", "outside")) == (
        0,
        1,
    )
    assert not history.dynamic


def test_a_module_that_makes_names_as_it_runs_is_marked():
    releases = [{"lib": "globals()['a'] = 1"}, {"lib": "a = 1"}, {"lib": "from other import *"}]
    assert history_of("lib", *releases).dynamic == {"lib": 0b101}


def test_only_the_keywords_and_members_that_changed_are_kept():
    history = history_of(
        "lib",
        {"lib": "def clip(x, a_max): ...\nclass Env(Base):\n  def seed(self): ...\n  size = 1"},
        {"lib": "def clip(x, *, max): ...\nclass Env(Base):\n  size = 1"},
    )
    assert history.details == {
        "clip(a_max)": (0b01, 0b11),
        "clip(max)": (0b10, 0b11),
        "Env.seed": (0b01, 0b11),
    }
    assert history.bases == {"Env": ["Base"]}


def test_uses_are_told_apart_by_when_they_run():
    owner = history_of("lib", {"lib": "old = stays = 1"}, {"lib": "stays = 1"})
    sources = [
        "import lib as short\nshort.old, short.stays",
        "import lib\ndef f(x: lib.old): ...",
        "import lib\ndef f():\n  return lib.old.more",
        "from __future__ import annotations\nimport lib\ndef f(x: lib.old): ...",
        "try:\n  from lib import old\nexcept ImportError:\n  old = None",
        "import lib\nif hasattr(lib, 'old'):\n  lib.old",
    ]
    releases = [{"user": "from . import part", "user.part": source} for source in sources]
    releases.append({"user": "", "user.part": "from lib import old"})
    history = history_of("user", *releases)
    trim_uses(history, lambda used: owner if used.startswith("lib.") else None)
    assert history.uses == {"lib.old": {"user.part": 0b1000111}}
    assert history.uses_on_import == {"lib.old": 0b0000011}
