"""What follows from the measured squares of one table. Nothing here knows of packages.

Rows are a library's releases and columns are its partner's, both oldest first. As a rule a window
only moves right from one row to the next, so its two edges are staircases. Say that a square comes
*after* another if its release is no newer and its partner is no older. Then whatever lies between
two squares that work also works, and that is the only kind of inference made: a square gets the
status of two measured squares on opposite sides of it, if nothing measured between them disagrees.

A set of squares is an integer with one bit for each.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, reduce
from itertools import filterfalse, permutations, product
from operator import or_
from typing import NamedTuple

from rlharness.knowledge.atlas.records import Status

Position = tuple[int, int]  # row, column


class Mark(NamedTuple):
    status: Status
    error: str | None = None


class Ray(NamedTuple):
    """The unmeasured squares in a straight line from a hole, up to the next measured one."""

    squares: list[Position]
    continues_run: bool  # the hole is already known to extend in the opposite direction


class Grid:
    """An excluded square is neither measured nor inferred. One out of reach is only inferred."""

    def __init__(
        self,
        rows: int,
        columns: int,
        marks: Mapping[Position, Mark],
        is_excluded: Callable[[Position], object] = lambda _: False,
        is_out_of_reach: Callable[[Position], bool] = lambda _: False,
    ) -> None:
        self.rows, self.columns, self.marks = rows, columns, marks
        self._is_excluded, self._is_out_of_reach = is_excluded, is_out_of_reach
        self._first_column = self.set_of((row, 0) for row in range(rows))
        self.measured = self.set_of(marks)
        working = self._marked("works")
        self.not_too_new = reduce(or_, map(self.before, working), 0)
        self.not_too_old = reduce(or_, map(self.after, working), 0)

    def set_of(self, squares: Iterable[Position]) -> int:
        return reduce(or_, (1 << row * self.columns + column for row, column in squares), 0)

    def has(self, squares: int, square: Position) -> bool:
        return bool(squares >> square[0] * self.columns + square[1] & 1)

    def members(self, squares: int) -> list[Position]:
        bits = enumerate(reversed(f"{squares:b}"))
        return [divmod(index, self.columns) for index, bit in bits if bit == "1"]

    def after(self, square: Position) -> int:
        """It and the squares with a release no newer, and a partner no older."""
        row, column = square
        in_a_row = (1 << self.columns) - (1 << column)
        return in_a_row * self._first_column & (1 << (row + 1) * self.columns) - 1

    def before(self, square: Position) -> int:
        """It and the squares with a release no older, and a partner no newer."""
        row, column = square
        in_a_row = (2 << column) - 1
        return in_a_row * self._first_column & -(1 << row * self.columns)

    def status(self, square: Position) -> Status:
        if square in self.marks:
            return self.marks[square].status
        if self._is_excluded(square):
            return "unknown"
        return next((key for key, at in self._implied.items() if self.has(at, square)), "unknown")

    @cached_property
    def allowed(self) -> int:
        """Slow for a large table, so looking up one square does without it."""
        every = product(range(self.rows), range(self.columns))
        return self.set_of(filterfalse(self._is_excluded, every))

    @cached_property
    def in_reach(self) -> int:
        """The squares that can be tried."""
        return self.set_of(filterfalse(self._is_out_of_reach, self.members(self.allowed)))

    @cached_property
    def inferred(self) -> dict[Status, int]:
        """The unmeasured squares of each status. `unknown` are those not worth trying."""
        return {status: squares & self.allowed for status, squares in self._implied.items()}

    @cached_property
    def _implied(self) -> dict[Status, int]:
        works, fails, unknown = (
            reduce(or_, (span for *_, span in self._spans(status)), 0)
            for status in ("works", "fails", "unknown")
        )
        beside_holes = self.set_of(square for ray in self.rays for square in ray.squares)
        free = ~self.measured
        return {
            "works": free & works & ~(fails | unknown | beside_holes),
            "fails": free & fails & ~works,
            "unknown": free & unknown & ~(works | fails),
        }

    @cached_property
    def open(self) -> int:
        """The squares that can be tried, and of which nothing follows yet."""
        return self.in_reach & ~reduce(or_, self.inferred.values(), self.measured)

    def witness(self, square: Position) -> Position:
        """The measured square that best stands for an inferred one."""

        def distance(other: Position) -> int:
            return abs(other[0] - square[0]) + abs(other[1] - square[1])

        alike, unlike = (
            [one for one, spanned in reach.items() if self.has(spanned, square)]
            for reach in self._reach[self.status(square)]
        )
        return min(alike or unlike, key=distance)

    @cached_property
    def _reach(self) -> dict[Status, list[dict[Position, int]]]:
        """What each measured square spans with others: those with its own error, and the rest."""
        found: dict[Status, list[dict[Position, int]]] = {}
        for status, spans in self._all_spans.items():
            found[status] = [defaultdict(int), defaultdict(int)]
            for first, last, span in spans:
                reach = found[status][self.marks[first] != self.marks[last]]
                reach[first] |= span
                reach[last] |= span
        return found

    @cached_property
    def rays(self) -> list[Ray]:
        """A hole is a square within a window that does not work. A whole release may be one."""
        inside, rays = self.not_too_new & self.not_too_old, []
        for hole, mark in self.marks.items():
            if mark.status != "works" and self.has(inside, hole):
                for down, right in ((0, 1), (0, -1), (1, 0), (-1, 0)):
                    squares, _ = self._line(hole, down, right)
                    _, behind = self._line(hole, -down, -right)
                    rays.append(Ray(squares, behind is not None and behind.status != "works"))
        return rays

    def _line(self, start: Position, down: int, right: int) -> tuple[list[Position], Mark | None]:
        squares, at = [], (start[0] + down, start[1] + right)
        while 0 <= at[0] < self.rows and 0 <= at[1] < self.columns and at not in self.marks:
            squares.append(at)
            at = at[0] + down, at[1] + right
        return squares, self.marks.get(at)

    def _marked(self, status: Status) -> list[Position]:
        return [square for square, mark in self.marks.items() if mark.status == status]

    def _spans(self, status: Status) -> list[tuple[Position, Position, int]]:
        return self._all_spans[status]

    @cached_property
    def _all_spans(self) -> dict[Status, list[tuple[Position, Position, int]]]:
        return {status: [*self._find_spans(status)] for status in ("works", "fails", "unknown")}

    def _find_spans(self, status: Status) -> Iterator[tuple[Position, Position, int]]:
        """Two squares with this status and all between them, where nothing there disagrees."""
        marked = self._marked(status)
        against = self.measured & ~self.set_of(marked)
        if status == "fails":  # that a square cannot be installed says nothing against a clash
            against = self.set_of(self._marked("works"))
        after, before = ({one: side(one) for one in marked} for side in (self.after, self.before))
        for first, last in permutations(marked, 2):
            span = after[first] & before[last]
            if span and not span & against and (status == "works" or self._alike(first, last)):
                yield first, last, span

    def _alike(self, first: Position, last: Position) -> bool:
        """Whether no window can be hidden between two failures."""
        if self.marks[first] == self.marks[last]:
            return True
        # Otherwise the one nearer to the window must be its edge, and not one broken release:
        # its error must have been seen in another row, or column, if it is to speak for them.
        axes = [axis for axis in (0, 1) if first[axis] != last[axis]]
        too_new, too_old = (
            self.not_too_old & ~self.not_too_new,
            self.not_too_new & ~self.not_too_old,
        )
        return any(
            self.has(side, inner) and all(self._recurs[inner][axis] for axis in axes)
            for side, inner in ((too_new, first), (too_old, last))
        )

    @cached_property
    def _recurs(self) -> dict[Position, list[bool]]:
        """For each measured square, whether its mark is in another row, and in another column."""
        places = defaultdict(list)
        for square, mark in self.marks.items():
            places[mark].append(square)
        return {
            square: [any(other[axis] != square[axis] for other in places[mark]) for axis in (0, 1)]
            for square, mark in self.marks.items()
        }
