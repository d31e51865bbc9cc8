"""One module's facts, from its source."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from rlharness.packages.python_source import DYNAMIC, Definitions, Uses, absolute_name, parse

_STATEMENT = re.compile(r"^(?=def |class |@)", re.MULTILINE)

_Piece = tuple[Definitions, Uses]


@dataclass
class Module:
    bound: dict[str, bool] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)
    exported: list[str] | None = None
    details: dict[str, list[str]] = field(default_factory=dict)
    is_dynamic: bool = False  # it may have names that its source does not show
    uses: dict[str, bool] = field(default_factory=dict)  # full dotted name: is it needed on import?


class ModuleReader:
    """Parses each function and class once, however many releases hold it unchanged."""

    def __init__(self) -> None:
        self._pieces: dict[int, _Piece | None] = {}

    def read(self, source: str, name: str, is_package: bool) -> Module:
        parent = name if is_package else name.rpartition(".")[0]
        module, uses = Module(is_dynamic=bool(DYNAMIC.search(source))), Uses()
        for piece in self._split(source):
            if piece is None:
                module.is_dynamic = True
                continue
            defined, used = piece
            module.bound |= {
                key.removeprefix(f"{name}."): is_on for key, is_on in defined.bound.items()
            }
            module.stars += [absolute_name(star, parent) for star in defined.stars]
            module.details |= defined.details
            if defined.exported is not None:
                module.exported = [*(module.exported or []), *defined.exported]
            uses.aliases = used.aliases | uses.aliases
            uses.imports |= used.imports
            uses.names |= used.names
        module.uses = uses.resolved(parent)
        return module

    def _split(self, source: str) -> Iterator[_Piece | None]:
        pending = ""
        for text in _STATEMENT.split(source):
            # A cut after a decorator, or within a string, does not parse: join it to the next.
            pending += text
            key = hash(pending)
            if key not in self._pieces:
                self._pieces[key] = _parse(pending)
            if piece := self._pieces[key]:
                yield piece
                pending = ""
        if pending:
            yield None


def _parse(text: str) -> _Piece | None:
    if (tree := parse(text)) is None:
        return None
    defined, used = Definitions(), Uses()
    defined.read(tree.body)
    used.read(tree)
    return defined, used
