"""A user's atlas, drawn as text."""

import json

import support

STATUSES = {"W": "works", "F": "fails"}


def write_atlas(folder, tables, python=">=3.9", hub="core", error="AttributeError: It is gone."):
    """Each library has a row of letters for its releases 1, 2..., with one for each of the hub's.

    W works and F fails, as measured. x is left out by the library's own lower bound, and any other
    letter was not tried.
    """

    def write(name, records):
        support.write(folder / "atlas" / name, "".join(json.dumps(x) + "\n" for x in records))

    def release(place, **more):
        day = f"{2020 + place // 12}-{place % 12 + 1:02}-01"
        return {"version": str(place + 1), "day": day, "python": python, **more}

    entries = [f'{x} = {{ against = ["{hub}"], probe = "atlas/{x}.py" }}\n' for x in tables]
    support.write(folder / "atlas/libraries.toml", "".join(["[libraries]\n", *entries]))
    for name, rows in tables.items():
        support.write(folder / f"atlas/{name}.py", f"import {name}")
        write(f"releases/{hub}.jsonl", map(release, range(len(rows[0]))))
        bounds = [{hub: f">={row.count('x') + 1}"} for row in rows]
        write(f"releases/{name}.jsonl", [release(at, requires=x) for at, x in enumerate(bounds)])
        squares = [
            {"version": str(row), "against": str(column), "status": STATUSES[letter]}
            | {"python": "3.12", "date": "2026-01-01", "error": error if letter == "F" else None}
            for row, letters in enumerate(rows, 1)
            for column, letter in enumerate(letters, 1)
            if letter in STATUSES
        ]
        write(f"squares/{name}+{hub}.jsonl", squares)
