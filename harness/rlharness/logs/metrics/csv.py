"""Logs that are tables, as Stable-Baselines3, RLlib, Acme and spreadsheets write them."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from rlharness.logs.metrics.points import (
    LARGEST_RECORD,
    LogFile,
    Point,
    Unreadable,
    Wanted,
    as_number,
    as_step,
    step_name,
)
from rlharness.logs.metrics.text import lines_of, place
from rlharness.logs.numbers import read_number
from rlharness.model.names import find

MONITOR_COLUMNS = ["r", "l", "t"]  # Stable-Baselines3's episodes: return, length and time
_DELIMITERS = ",;\t|"
_LINES_TO_THE_HEADER = 50
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE)
_OR_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[,.]\d{3}")

csv.field_size_limit(LARGEST_RECORD)  # RLlib puts whole lists into a cell


class _Header(NamedTuple):
    columns: list[str]
    delimiter: str
    lines: int  # up to and with itself


def points(log: LogFile, wanted: Wanted) -> Iterator[Point]:
    if (header := _header(log, wanted.name)) is None:
        return
    table, lines = _Table(header.columns, header.delimiter, wanted), _Lines(log, header.lines)
    try:
        for row in csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True):
            if not lines.is_whole and table.is_cut(row):
                return
            try:
                if point := table.point(row):
                    yield point
            except Unreadable:
                if not find(wanted.name, _cleaned(row)):
                    raise
                table = _Table(_cleaned(row), header.delimiter, wanted)  # the header, once more
    except (Unreadable, csv.Error) as error:
        raise Unreadable(f"{place(log, lines.number)}: {error}") from error


def names(log: LogFile) -> Iterator[str]:
    if header := _header(log, None):
        yield from filter(None, header.columns)


def is_monitor(log: LogFile) -> bool:
    return list(names(log))[:3] == MONITOR_COLUMNS


def _header(log: LogFile, column: str | None) -> _Header | None:
    """The first line that has `column`, or with None the line that has the most names."""
    found = []
    for number, line in enumerate(islice(lines_of(log), _LINES_TO_THE_HEADER), 1):
        if line.startswith("#{"):  # what a monitor says of itself
            continue
        splits = [_Header(_split(line, delimiter), delimiter, number) for delimiter in _DELIMITERS]
        found += [x for x in splits if column is None or find(column, x.columns)]
        if column and found and max(map(_count_of_names, found)) > 1:
            break  # a single word may be a title
    best = max(found, key=_count_of_names, default=None)
    if log.start and (best is None or (column is None and _count_of_names(best) < 2)):
        earlier = _header(log._replace(start=0), column)
        return earlier and earlier._replace(lines=0)
    return best


def _count_of_names(header: _Header) -> int:
    is_name = (re.match(r"[\W_]*[^\W\d]", x) and read_number(x) is None for x in header.columns)
    return sum(map(bool, is_name))


def _split(line: str, delimiter: str) -> list[str]:
    return _cleaned(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))


def _cleaned(row: list[str]) -> list[str]:
    """numpy's savetxt puts `#` before the header."""
    return [cell.strip().lstrip("\ufeff#").strip() for cell in row]


class _Lines:
    """The lines under the header, less comments. It knows where it is."""

    def __init__(self, log: LogFile, skipped: int) -> None:
        self._log, self.number, self.is_whole = log, skipped, True

    def __iter__(self) -> Iterator[str]:
        for line in islice(lines_of(self._log), self.number, None):
            self.number += 1
            self.is_whole = line[-1] == "\n"
            if line[0] != "#":
                yield line


class _Table:
    """The rows under one header."""

    def __init__(self, columns: list[str], delimiter: str, wanted: Wanted) -> None:
        self._width, self._delimiter = len(columns), delimiter
        name = find(wanted.name, columns) or ""
        if columns.count(name) > 1:
            raise Unreadable(f"it has two columns named {name!r}")
        self._value = columns.index(name)
        # A monitor has no count of steps, but the lengths of its episodes add up to one.
        self._adds_up = columns[:3] == MONITOR_COLUMNS and wanted.step is None
        axis = "l" if self._adds_up else step_name(columns, wanted)
        self._axis, self._steps = columns.index(axis) if axis else None, 0
        self._marks: set[str] = set()  # of the point and the comma, those seen in numbers
        self._doubtful: dict[str, str] = {}  # for each, a number in which it may mark thousands

    def is_cut(self, row: list[str]) -> bool:
        """Of a last line that has no newline."""
        try:
            return len(row) < self._width or self._number(row, self._value) is None
        except Unreadable:
            return True

    def point(self, row: list[str]) -> Point | None:
        if len(row) > self._width and any(map(str.strip, row[self._width :])):
            raise Unreadable(f"it has {len(row)} cells, and the header only {self._width}")
        value = self._number(row, self._value)
        step = None if self._axis is None else as_step(self._number(row, self._axis))
        if self._adds_up:
            step = self._steps = self._steps + (step or 0)
        return None if value is None else Point(step, value)

    def _number(self, row: list[str], column: int) -> float | None:
        cell = row[column] if column < len(row) else ""
        if self._delimiter != "," or "," in cell:
            self._check_marks(cell.strip())
        try:
            return float(cell)
        except ValueError:
            cell = cell.strip().replace("\N{MINUS SIGN}", "-")
        if not _DECIMAL_COMMA.fullmatch(cell):
            return as_number(cell)
        if self._delimiter != ";" and _OR_THOUSANDS.fullmatch(cell):
            raise Unreadable(f"the comma in {cell!r} may mark thousands or decimals: leave it out")
        return float(cell.replace(",", "."))

    def _check_marks(self, cell: str) -> None:
        """Beside 9,5 the number 1.234 may be over a thousand, and so may 1,234 beside 9.5."""
        for mark in {".", ","}.intersection(cell):
            self._marks.add(mark)
            if _OR_THOUSANDS.fullmatch(cell):
                self._doubtful.setdefault(mark, cell)
        if len(self._marks) == 2 and self._doubtful:
            number = next(iter(self._doubtful.values()))
            raise Unreadable(
                f"its numbers have both points and commas, so {number!r} may hold thousands or "
                "decimals: save it with no mark for thousands"
            )
