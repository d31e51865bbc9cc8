"""Threads that do not outlive the block that started them."""

import threading
from concurrent.futures import ThreadPoolExecutor

from rlharness.model.progress import Progress


class _Abandoned(BaseException):
    """Unwinds a worker, which ends its processes on the way."""


class Workers(ThreadPoolExecutor):
    """A thread pool. When its block ends, each task stops at its next `watched` progress call."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._abandoned = threading.Event()

    def watched(self, progress: Progress) -> Progress:
        def report(status: str) -> None:
            if self._abandoned.is_set():
                raise _Abandoned
            progress(status)

        return report

    def __exit__(self, *_: object) -> None:
        self._abandoned.set()
        self.shutdown(cancel_futures=True)
