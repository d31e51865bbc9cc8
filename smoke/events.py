"""What a smoke tells the harness. The smoke reports facts; the harness gives the verdict."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from typing import Any, Iterable, SupportsFloat

PERTURBATION = 0.01  # far above float32's rounding, and small beside a layer's weights


class Run:
    """One training's settings, and its line to the harness.

    Create it once the imports are done. It can be pickled and used from any thread or process.
    Without a harness it writes its events to standard output.
    """

    def __init__(self, threshold: float | None) -> None:
        """`threshold` is the return to beat, or None for a task too slow to learn in a smoke."""
        self.threshold = threshold
        self.seed = int(os.environ.get("RLHARNESS_SEED", "0"))
        self.device = os.environ.get("RLHARNESS_DEVICE", "cpu")
        self.control = os.environ.get("RLHARNESS_CONTROL") or None
        self._path = os.environ.get("RLHARNESS_EVENTS")
        self._emit("start", threshold=threshold)

    def learning_rate(self, rate: float) -> float:
        """The rate to give an optimiser: zero under the `frozen` control."""
        return 0.0 if self.control == "frozen" else rate

    def steps(self, count: int) -> None:
        """Environment steps so far. A rising count is progress, before the first update too."""
        self._emit("steps", count=int(count))

    def updates(self, count: int, loss: SupportsFloat) -> None:
        """Updates so far, and the mean loss of all since the last report, so no NaN is missed."""
        # JSON has no NaN or infinity, so numbers that may be either travel as text.
        self._emit("updates", count=int(count), loss=str(float(loss)))

    def evaluation(self, mean_return: SupportsFloat) -> None:
        """The policy's return: first untrained, last when the training is over."""
        self._emit("evaluation", mean_return=str(float(mean_return)))

    def parameters(self, arrays: Iterable[Any], devices: Iterable[str]) -> None:
        """The trained weights, before and after, and where they live: `cpu` or `cuda`."""
        import numpy as np

        digest = hashlib.sha256()
        finite = True
        for array in map(np.asarray, arrays):
            digest.update(array.tobytes())
            finite = finite and bool(np.isfinite(array).all())
        self._emit(
            "parameters", digest=digest.hexdigest(), finite=finite, devices=sorted(set(devices))
        )

    def agreement(self, on_device: tuple[Any, list[Any]], on_cpu: tuple[Any, list[Any]]) -> None:
        """One (loss, gradients) on a fixed batch, from the device and from the CPU."""
        (loss, gradients), (cpu_loss, cpu_gradients) = on_device, on_cpu
        self._emit(
            "agreement",
            loss_error=str(relative_error([loss], [cpu_loss])),
            gradient_error=str(relative_error(gradients, cpu_gradients)),
        )

    def _emit(self, event: str, **fields: Any) -> None:
        line = (json.dumps({"event": event, **fields}) + "\n").encode()
        if self._path is None:
            os.write(sys.stdout.fileno(), line)
            return
        # One appending write per event keeps the lines of several processes whole.
        with open(self._path, "ab", buffering=0) as file:  # noqa: PTH123
            file.write(line)


def perturbed(arrays: Iterable[Any]) -> list[Any]:
    """Copies of the weights with a little fixed noise, at which to compare two devices.

    At a minimum of the loss the true gradient is zero, so each device computes only its own
    rounding error. A student that equals its teacher is at one.
    """
    import numpy as np

    random = np.random.RandomState(0)
    return [
        np.asarray(array + random.normal(0, PERTURBATION, array.shape), array.dtype)
        for array in map(np.asarray, arrays)
    ]


def relative_error(arrays: Iterable[Any], references: Iterable[Any]) -> float:
    """The distance between two lists of arrays, relative to the length of the second."""
    import numpy as np

    seen, reference = (
        np.concatenate([np.asarray(array, np.float64).ravel() for array in group])
        for group in (arrays, references)
    )
    return float(np.linalg.norm(seen - reference) / max(float(np.linalg.norm(reference)), 1e-30))
