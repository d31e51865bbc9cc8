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


def write_graph(folder, tables, entries="", python=">=3.9"):
    """Tables by library and partner, in W and F. A library requires each of its partners.

    The libraries are hubs, in this order, and the partners are useful by themselves.
    """
    sizes, against = {}, {}
    for (library, partner), rows in tables.items():
        sizes |= {library: len(rows), partner: len(rows[0])}
        against.setdefault(library, []).append(partner)
        seen = {"python": "3.12", "date": "2026-01-01"}
        squares = (
            seen | {"version": str(row), "against": str(column), "status": STATUSES[letter]}
            for row, letters in enumerate(rows, 1)
            for column, letter in enumerate(letters, 1)
            if letter in STATUSES
        )
        lines = "\n".join(map(json.dumps, squares))
        support.write(folder / f"atlas/squares/{library}+{partner}.jsonl", lines)
    text = f"hubs = {list(against)}\n[libraries]\n"
    for name, size in sizes.items():
        partners = against.get(name, [])
        release = {"day": "2023-01-01", "python": python, "requires": dict.fromkeys(partners, "")}
        lines = "\n".join(json.dumps(release | {"version": str(n + 1)}) for n in range(size))
        support.write(folder / f"atlas/releases/{name}.jsonl", lines)
        support.write(folder / f"atlas/{name}.py", f"import {name}")
        text += f'{name}.against = {partners}\n{name}.probe = "atlas/{name}.py"\n'
        text += f"{name}.standalone = true\n"
    support.write(folder / "atlas/libraries.toml", text + entries)
