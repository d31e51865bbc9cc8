"""What was not the same in two runs, apart from their numbers."""

from collections.abc import Mapping

from msgspec import Struct

from rlharness.model.results import CellResult


class Changed(Struct):
    name: str
    a: str | None
    b: str | None

    def __str__(self) -> str:
        return f"{self.name} {self.a or 'absent'} → {self.b or 'absent'}"


def changed_packages(a: CellResult, b: CellResult) -> list[Changed]:
    if not (a.python and b.python):  # it was never built
        return []
    return _changed({"python": a.python, **a.packages}, {"python": b.python, **b.packages})


def changed_settings(a: CellResult, b: CellResult) -> list[Changed]:
    """What only one of them recorded, as an earlier release did not, is no change."""
    ours, theirs = _circumstances(a), _circumstances(b)
    both = [name for name in ours if ours[name] and theirs[name]]
    found = _changed({n: ours[n] for n in both}, {n: theirs[n] for n in both})
    if a.numerics and b.numerics:
        found += _changed(a.numerics.settings, b.numerics.settings)
    return found


def _circumstances(run: CellResult) -> dict[str, str]:
    numerics = run.numerics
    return {
        "commit": run.commit or "",
        "platform": run.platform,
        "device": run.device,
        "patches": ", ".join(f"{patch.file} ({patch.reason})" for patch in run.patches) or "none",
        "CPU": run.hardware.cpu,
        "CPU features": " ".join(numerics.cpu_features) if numerics else "",
        "threads": str(numerics.threads) if numerics else "",
        "GPU": run.hardware.gpu or "",
        "driver": run.hardware.driver or "",
    }


def _changed(a: Mapping[str, str], b: Mapping[str, str]) -> list[Changed]:
    names = dict.fromkeys([*a, *b])
    return [Changed(name, a.get(name), b.get(name)) for name in names if a.get(name) != b.get(name)]
