"""What the end of a control says about its smoke."""

from rlharness.model.results import CellResult, SeedRun

# A run that ends in one of these went to its end, and its number is merely a bad one.
ENDED_BADLY = ("no-learning", "not-reproduced")
NO_NUMBER = "no-number"  # it went to its end too, but did not say how well it did
OVER_THRESHOLD = "over-threshold"  # a control's reason in a seed table


def beat_threshold(control: CellResult | SeedRun) -> bool:
    """A frozen module always fails, since its weights stay the same. Only its return can tell."""
    if isinstance(control, SeedRun):
        return control.reason == OVER_THRESHOLD
    if control.metric or control.return_after is None or control.threshold is None:
        return False
    return control.reason == "no-learning" and control.return_after > control.threshold


def casts_doubt(control: CellResult | SeedRun) -> bool:
    """It did what only a training that learns should do."""
    return control.outcome in ("pass", "fixed") or beat_threshold(control)


def has_not_learned(control: CellResult | SeedRun) -> bool:
    """How a control should end. One that crashed or made no update never met the threshold."""
    return control.reason in ENDED_BADLY and not beat_threshold(control)
