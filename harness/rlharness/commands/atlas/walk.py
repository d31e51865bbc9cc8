"""Which square to measure next. It depends on the evidence alone, so a search can always resume."""

from collections.abc import Sequence
from random import Random

from rlharness.knowledge.atlas.grid import Grid, Position
from rlharness.knowledge.atlas.records import Status

AUDITS = 3  # that must agree, both inside a table's windows and outside them


def next_on_edge(grid: Grid, contemporaries: Sequence[int]) -> Position | None:
    """The open square that tells most, or None when every edge is found.

    `contemporaries` gives, for each row, the column that was newest when that release came out.
    """
    if not grid.open:
        return None
    return _corner(grid) or _beside_hole(grid) or _bisection(grid, contemporaries)


def next_audit(grid: Grid, agreed: Sequence[Status], seed: str) -> Position | None:
    """A random inferred square, until enough audits of each status have `agreed`."""
    for status in ("works", "fails"):
        squares = grid.members(grid.inferred[status] & grid.in_reach)
        if agreed.count(status) < AUDITS and squares:
            return Random(f"{seed} {len(grid.marks)}").choice(squares)
    return None


def _corner(grid: Grid) -> Position | None:
    """A square with nothing beyond it. It can never be inferred, so measuring it is no waste."""
    for square in grid.members(grid.open):
        if 1 in ((side(square) & grid.allowed).bit_count() for side in (grid.before, grid.after)):
            return square
    return None


def _beside_hole(grid: Grid) -> Position | None:
    """Most holes are one square wide, so try a neighbour first. In a longer one, leap halfway."""
    for ray in grid.rays:
        if squares := [square for square in ray.squares if grid.has(grid.open, square)]:
            return squares[len(squares) // 2 if ray.continues_run else 0]
    return None


def _bisection(grid: Grid, contemporaries: Sequence[int]) -> Position:
    """The square that best halves the open ones along one edge, whichever way it turns out."""
    new, old = grid.not_too_new, grid.not_too_old
    unexplored = grid.open & ~new & ~old
    tried = {row for row, column in grid.marks if abs(column - contemporaries[row]) <= 1}
    likely = [(row, column) for row, column in enumerate(contemporaries) if row not in tried]
    if likely := [square for square in likely if grid.has(unexplored, square)]:
        return likely[len(likely) // 2]  # a window must be found before its edges can be
    upper, lower = old & ~new, new & ~old
    for square in grid.marks:  # what lies beyond a failure waits, as the edge may yet settle it
        if grid.has(old & ~new, square):
            upper &= ~grid.after(square)
        if grid.has(new & ~old, square):
            lower &= ~grid.before(square)
    edges = (upper, lower, unexplored, old & ~new, new & ~old, new & old)
    region = next(filter(None, (grid.open & edge for edge in edges)))
    downloaded = {column for _, column in grid.marks}  # these cost half as much to try

    def settled(square: Position) -> int:
        before, after = region & grid.before(square), region & grid.after(square)
        return before.bit_count() * after.bit_count() * (3 if square[1] in downloaded else 2)

    return max(grid.members(region), key=settled)
