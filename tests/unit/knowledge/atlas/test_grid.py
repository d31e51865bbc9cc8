from rlharness.knowledge.atlas.grid import Grid, Mark

MARKS = {
    "W": Mark("works"),
    "F": Mark("fails", "one error"),
    "G": Mark("fails", "another"),
    "U": Mark("unknown", "cannot be installed here"),
}


def infer(*rows):
    """Capitals are measured, `w` and `f` inferred, and `.` unknown. Older releases are above."""
    cells = [[(r, c) for c in range(len(row))] for r, row in enumerate(rows)]
    marks = {(r, c): MARKS[rows[r][c]] for row in cells for r, c in row if rows[r][c] in MARKS}
    grid, letters = Grid(len(rows), len(rows[0]), marks), {"works": "w", "fails": "f"}
    return tuple(
        "".join(
            rows[r][c] if (r, c) in marks else letters.get(grid.status((r, c)), ".") for r, c in row
        )
        for row in cells
    )


def test_one_side_is_never_enough():
    assert infer("..W..F..") == ("..W..F..",)
    assert infer("W..W.F.F.G") == ("WwwW.FfFfG",)


def test_one_failure_may_be_a_broken_release_and_not_an_edge():
    assert infer("WF..G") == ("WF..G",)


def test_an_old_release_with_a_new_partner_and_the_reverse_vouch_for_all_between():
    assert infer("..W", "...", "W..") == ("wwW", "www", "Www")
    assert infer("W..", "...", "..W") == ("W..", "...", "..W")


def test_a_window_may_hide_between_two_different_errors():
    assert infer("F...G") == ("F...G",)
    assert infer("F...F") == ("FfffF",)


def test_what_cannot_be_installed_is_no_clash():
    assert infer("W.U..U") == ("W.U..U",)
    assert infer("W.F..U") == ("W.F..U",)


def test_nothing_in_line_with_a_hole_is_taken_to_work():
    assert infer("W...W", "..F..", "W...W") == ("Ww.wW", "..F..", "Ww.wW")
