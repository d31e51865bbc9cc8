"""What runs on a node: one job, with the local executor."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import ray

from rlharness.environments.cached import OF_THE_LOCK, read_receipt
from rlharness.execution.cluster.parcels import Parcel, unpacked
from rlharness.execution.job import Evidence, Job
from rlharness.execution.local import Environment, LocalExecutor
from rlharness.model.errors import CannotRun
from rlharness.system.cache import cache_folder
from rlharness.system.files import digest_of, file_digest
from rlharness.system.mirrors import OFFLINE

POST_EVERY = 0.5


class Order(NamedTuple):
    number: int
    job: bytes
    environment: Environment
    is_offline: bool
    harness: str  # the digest of the driver's rlharness


class News(NamedTuple):
    number: int  # its order's
    node: str
    status: str
    offset: int  # of `log` in the whole log. It starts again at 0 if the job does.
    log: bytes


class Relay:
    """An actor that holds the nodes' news until the driver fetches it."""

    def __init__(self) -> None:
        self._news: list[News] = []

    def post(self, news: News) -> None:
        self._news.append(news)

    def fetch(self) -> list[News]:
        news, self._news = self._news, []
        return news


@cache
def harness_digest() -> str:
    return digest_of(list(map(file_digest, sorted(Path(__file__).parents[2].rglob("*.py")))))


def built_environments() -> list[str]:
    built = filter(read_receipt, cache_folder().glob("envs/*"))
    return [prefix.name[:OF_THE_LOCK] for prefix in built]


def run_order(
    order: Order, to_run: Parcel, to_install: Parcel, relay: Any
) -> tuple[Evidence, bytes]:
    """The evidence, and the whole log."""
    if order.harness != harness_digest():
        raise CannotRun("system", "a node has another rlharness: install the same one on all")
    with tempfile.TemporaryDirectory(prefix="rlh-") as folder, _variables(order):
        (log := Path(folder, "log")).touch()
        progress = _poster(order.number, log, relay)
        with unpacked(Job.decode(order.job), to_run, to_install, progress) as job:
            executor = LocalExecutor(environment=order.environment, shares_project=False)
            evidence = executor.run(job, log, progress)
        return evidence, log.read_bytes()


@contextmanager
def _variables(order: Order) -> Iterator[None]:
    before = dict(os.environ)  # Ray uses a worker again, for other orders
    os.environ.pop("OMP_NUM_THREADS", None)  # Ray sets it, and it would change a smoke's numbers
    os.environ.update({OFFLINE: "1"} if order.is_offline else {})
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _poster(number: int, log: Path, relay: Any) -> Callable[[str], None]:
    node, offset, posted = ray.get_runtime_context().get_node_id(), 0, 0.0

    def post(status: str) -> None:
        nonlocal offset, posted
        if time.monotonic() - posted >= POST_EVERY:
            with log.open("rb") as file:
                file.seek(offset)
                relay.post.remote(News(number, node, status, offset, file.read()))
                offset, posted = file.tell(), time.monotonic()

    return post
