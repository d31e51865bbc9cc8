"""Sharing the cores between the cells of one run, be they threads or pytest's workers."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rlharness.model.progress import Progress
from rlharness.model.stacks import Smoke
from rlharness.system.cache import locked, try_lock


@dataclass(frozen=True)
class Slots:
    folder: Path
    count: int

    @contextmanager
    def take(self, smoke: Smoke, progress: Progress) -> Iterator[None]:
        """Wait for as many cores as the smoke declares, and hold them until the block ends."""
        needed = self.count if smoke.cores == "all" else min(smoke.cores, self.count)
        taken: list[int] = []
        with ExitStack() as held:
            # One at a time gathers slots, so small cells cannot starve a large one.
            with locked(self.folder / "queue", "a free core", progress):
                while True:
                    for number in range(self.count):
                        if len(taken) < needed and self._try(number, held):
                            taken.append(number)
                    if len(taken) == needed:
                        break
                    progress("wait for a free core")
                    time.sleep(0.05)
            yield

    def _try(self, number: int, held: ExitStack) -> bool:
        with ExitStack() as attempt:
            if free := attempt.enter_context(try_lock(self.folder / str(number))):
                held.push(attempt.pop_all())
            return free
