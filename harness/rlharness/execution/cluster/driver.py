"""Handing jobs to Ray, which places them, and running them again if their node is lost."""

import itertools
import logging
import queue
import signal
import socket
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit

import ray
from ray.exceptions import GetTimeoutError, OutOfMemoryError, RayError, RayTaskError
from ray.util.scheduling_strategies import (
    In,
    NodeAffinitySchedulingStrategy,
    NodeLabelSchedulingStrategy,
)

from rlharness.environments.cached import OF_THE_LOCK
from rlharness.execution.cluster import node, parcels
from rlharness.execution.job import Evidence, Job
from rlharness.execution.local import Environment, failed_start
from rlharness.model.errors import BadInput, CannotRun, HarnessError
from rlharness.model.progress import Progress, silent
from rlharness.model.targets import OWN
from rlharness.system.mirrors import is_offline
from rlharness.system.output import write_output, writing_output
from rlharness.system.resources import default_jobs

RETRIES = 5
RETRIES_FOR_MEMORY = 1  # Ray may have killed it for what another job took
WAIT_FOR_NODE = 600  # seconds, in which an autoscaler can add one
_POLL = 0.2
_FROM_OUTSIDE = (None, -signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP)

Resources = dict[str, float]  # under Ray's names: CPU, GPU and memory


class RayExecutor:
    def __init__(self, environment: Environment, at_once: int | None, patience: float) -> None:
        self._environment, self._patience = environment, patience
        self._nodes = living_nodes()
        # Later jobs wait here, not in Ray, so that they are placed by what is known by then.
        self.capacity = at_once or int(sum(x["CPU"] for x in self._nodes.values())) + 1
        self._numbers = itertools.count()
        self._inboxes: dict[int, queue.SimpleQueue[node.News]] = {}
        self._parcels: dict[str, Any] = {}
        self._mutex = threading.Lock()
        self._holders = _holders(self._nodes)
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        options = {"num_cpus": 0, "max_restarts": -1, "scheduling_strategy": here}
        self._relay = ray.remote(node.Relay).options(**options).remote()
        self._task = ray.remote(node.run_order)

    def run(self, job: Job, log: Path, progress: Progress = silent) -> Evidence:
        try:
            evidence = self._run_with_retries(job, log, progress)
            # A node that is being shut down may end a job's processes before Ray's own.
            if evidence.exit_code in _FROM_OUTSIDE and _was_left_to_run(evidence):
                evidence = self._run_with_retries(job, log, progress)
        except (HarnessError, OSError, RayError) as error:
            own = _own_error(error)
            evidence = failed_start(own, job.smoke, job.target, job.project, job.sources, log)
            evidence.lock = job.lock
        return evidence

    def _run_with_retries(self, job: Job, log: Path, progress: Progress) -> Evidence:
        """Ray's own retries have no limit for a task that its memory monitor kills."""
        retries, retries_for_memory = RETRIES, RETRIES_FOR_MEMORY
        while True:
            try:
                return self._run(job, log, progress)
            except RayTaskError:  # raised by our own code on the node
                raise
            except RayError as error:
                retries -= 1
                retries_for_memory -= isinstance(error, OutOfMemoryError)
                if min(retries, retries_for_memory) < 0:
                    raise

    def _run(self, job: Job, log: Path, progress: Progress) -> Evidence:
        if job.lock is None:
            raise BadInput("an installed Python cannot be sent to a cluster: `freeze` it first")
        number = next(self._numbers)
        holders = self._holders[job.lock.content_digest[:OF_THE_LOCK]]
        order = node.Order(
            number, job.encode(), self._environment, is_offline(), node.harness_digest()
        )
        sent = self._parcel(parcels.files_to_run(job)), self._parcel(parcels.files_to_install(job))
        needs = self._needs(job, progress)
        inbox = self._inboxes.setdefault(number, queue.SimpleQueue())
        with writing_output(log), log.open("wb", buffering=0) as file:
            task = self._task.options(
                name=f"{job.lock.stack} {job.smoke.name}",
                **_resources(needs),
                max_retries=0,
                scheduling_strategy=_preferring(holders & self._nodes.keys()),
            ).remote(order, *sent, self._relay)
            try:
                evidence, text = self._follow(task, needs, inbox, file, holders, progress)
            except BaseException:
                ray.cancel(task)
                raise
            finally:
                del self._inboxes[number]
        write_output(log, text)
        return evidence

    def _follow(
        self,
        task: Any,
        needs: Resources,
        inbox: "queue.SimpleQueue[node.News]",
        log: BinaryIO,
        holders: set[str],
        progress: Progress,
    ) -> tuple[Evidence, bytes]:
        status, deadline = "wait for a node", time.monotonic() + self._patience
        while True:
            if any(_fits(needs, has) for has in self._nodes.values()):
                deadline = time.monotonic() + self._patience
            elif time.monotonic() >= deadline:
                raise _no_node(needs)
            progress(status)
            with suppress(GetTimeoutError):
                done: tuple[Evidence, bytes] = ray.get(task, timeout=_POLL)
                return done
            while not inbox.empty():
                news = inbox.get()
                status = news.status
                holders.add(news.node)
                log.truncate(log.seek(news.offset))
                log.write(news.log)

    def listen(self, stop: threading.Event) -> None:
        """Pass the nodes' news on, and keep the list of nodes current."""
        for turn in itertools.count():
            if stop.wait(_POLL):
                return
            with suppress(RayError):  # news is only shown, and a result brings its whole log
                for news in ray.get(self._relay.fetch.remote(), timeout=5):
                    if inbox := self._inboxes.get(news.number):
                        inbox.put(news)
            if turn % 10 == 0:
                with suppress(RayError):
                    self._nodes = living_nodes()

    def _needs(self, job: Job, progress: Progress) -> Resources:
        """As on one machine, a smoke gets at most the cores that there are."""
        memory = int((job.smoke.memory_gib or 0) * 2**30)
        least = {"CPU": 1.0, "GPU": int(job.target.device == "cuda"), "memory": memory}
        most = max(has["CPU"] for has in self._nodes_with(least, progress))
        return least | {"CPU": most if job.smoke.cores == "all" else min(job.smoke.cores, most)}

    def _nodes_with(self, needs: Resources, progress: Progress) -> list[Resources]:
        """Waits for the first, since a driver may start before its workers."""
        deadline = time.monotonic() + self._patience
        with ExitStack() as held:
            is_asked = False
            while not (nodes := [has for has in self._nodes.values() if _fits(needs, has)]):
                if time.monotonic() >= deadline:
                    raise _no_node(needs)
                if not is_asked:  # an autoscaler adds a node only for a task that waits
                    demand = ray.remote(node.built_environments).options(**_resources(needs))
                    held.callback(ray.cancel, demand.remote())
                    is_asked = True
                progress("wait for a node")
                time.sleep(_POLL)
        return nodes

    def _parcel(self, files: list[Path]) -> Any:
        digest = parcels.digest_of_files(files)
        with self._mutex:
            if digest not in self._parcels:
                self._parcels[digest] = ray.put(parcels.pack(files, digest))
            return self._parcels[digest]


@contextmanager
def ray_executor(
    address: str, at_once: int | None, environment: Environment
) -> Iterator[RayExecutor]:
    with connected(address, at_once):
        executor = RayExecutor(environment, at_once, 0 if address == OWN else WAIT_FOR_NODE)
        listener = threading.Thread(target=executor.listen, args=[stop := threading.Event()])
        listener.start()
        try:
            yield executor
        finally:
            stop.set()
            listener.join()


def _holders(nodes: dict[str, Resources]) -> dict[str, set[str]]:
    """The nodes that have built each environment. One that does not answer is passed over."""
    survey = ray.remote(node.built_environments)
    asked = {
        survey.options(
            num_cpus=0,
            max_retries=0,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node_id, soft=False),
        ).remote(): node_id
        for node_id in nodes
    }
    holders = defaultdict(set)
    for answer in ray.wait(list(asked), num_returns=len(asked), timeout=30)[0] if asked else []:
        with suppress(RayError):
            for name in ray.get(answer):
                holders[name].add(asked[answer])
    return holders


def _preferring(nodes: set[str]) -> Any:
    """One of these if it has room, and otherwise any."""
    if not nodes:
        return "DEFAULT"
    return NodeLabelSchedulingStrategy(hard={}, soft={"ray.io/node-id": In(*nodes)})


def _resources(needs: Resources) -> dict[str, float | None]:
    return {"num_cpus": needs["CPU"], "num_gpus": needs["GPU"], "memory": needs["memory"] or None}


def _fits(needs: Resources, has: Resources) -> bool:
    return all(has.get(name, 0) >= amount for name, amount in needs.items())


def _no_node(needs: Resources) -> CannotRun:
    wanted = f"{needs['CPU']:g} free cores" if needs["CPU"] > 1 else "a core"
    wanted += " and a GPU" * bool(needs["GPU"])
    wanted += f" and {needs['memory'] / 2**30:g} GiB of memory" * bool(needs["memory"])
    return CannotRun("no-gpu" if needs["GPU"] else "cluster", f"no node of Ray's has {wanted}")


def _was_left_to_run(evidence: Evidence) -> bool:
    return not (evidence.error or evidence.stopped_for or evidence.reached_run_for)


def _own_error(error: HarnessError | OSError | RayError) -> HarnessError | OSError:
    cause = error.cause if isinstance(error, RayTaskError) else error
    if isinstance(cause, HarnessError | OSError) and not isinstance(cause, RayError):
        return cause
    if isinstance(cause, OutOfMemoryError):
        return CannotRun(
            "not-enough-memory",
            "Ray killed it when its node ran out of memory: give the smoke a `memory-gib`, so that "
            "Ray keeps that much for it, or use larger nodes",
        )
    lines = str(cause).strip().splitlines() or [""]
    return CannotRun("cluster", f"Ray could not run it: {type(cause).__name__}: {lines[-1]}")


@contextmanager
def connected(address: str, cores: int | None) -> Iterator[None]:
    """At the address OWN, start a cluster of this one machine."""
    own = {"num_cpus": cores or default_jobs(), "include_dashboard": False}
    if address not in ("auto", OWN):
        _require_listening(address)
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    with redirect_stdout(sys.stderr):  # Ray prints its news of lost nodes, which would spoil JSON
        try:
            ray.init(address, **quiet, **(own if address == OWN else {}))
        except (ConnectionError, RuntimeError) as error:  # no token, or another Ray or Python
            raise CannotRun("cluster", f"the Ray cluster cannot be joined: {error}") from error
        try:
            yield
        finally:
            ray.shutdown()


def _require_listening(address: str) -> None:
    """Ray would go on trying for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise BadInput(f"{address!r} is no address of a Ray cluster: give HOST:PORT, or `auto`")
    try:
        socket.create_connection((host, port), timeout=10).close()
    except (OSError, UnicodeError) as error:
        raise CannotRun("cluster", f"no Ray cluster answers at {address}: {error}") from error


def living_nodes() -> dict[str, Resources]:
    """Those that take jobs, by their ids."""
    nodes = ray.nodes()
    return {x["NodeID"]: x["Resources"] for x in nodes if x["Alive"] and x["Resources"].get("CPU")}
