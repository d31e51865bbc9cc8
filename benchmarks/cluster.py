"""A real Ray cluster on this machine, and what a job costs on it: `python -m benchmarks.cluster`.

It has a head and two workers of one core each, with separate caches and only a loopback network.
"""

import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from rlharness.process.supervised import Supervised

ADDRESS = "127.0.0.1:6379"
RLHARNESS = [sys.executable, "-P", "-m", "rlharness"]
ON_RAY = ["--executor=ray", f"--address={ADDRESS}"]
_RAY = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--disable-usage-stats"]
_VARIABLES = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "1000",
}
FEW, MANY, ROUNDS = 10, 110, 3


@dataclass
class Cluster:
    enter: list[str]  # what to put before a command, to run it in the cluster's network
    folder: Path
    held: ExitStack
    workers: list[subprocess.Popen[bytes]] = field(default_factory=list)

    def start(
        self, command: Sequence[str], folder: Path, variables: Mapping[str, str], log: Path
    ) -> subprocess.Popen[bytes]:
        with log.open("wb") as output:
            process = subprocess.Popen(
                [*self.enter, *command],
                cwd=folder,
                env={**os.environ, **_VARIABLES, "RAY_TMPDIR": str(self.folder), **variables},
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.held.callback(kill, process)
        return process

    def add_node(self, flags: Sequence[str], cache: Path) -> subprocess.Popen[bytes]:
        command = [*_RAY, "--node-ip-address=127.0.0.1", f"--object-store-memory={10**8}", *flags]
        log = self.folder / f"{cache.name}.log"
        process = self.start(command, self.folder, {"RLHARNESS_CACHE": str(cache)}, log)
        while b"Ray runtime started" not in log.read_bytes():
            if process.poll() is not None:
                raise RuntimeError(log.read_text())
            time.sleep(0.1)
        return process


def kill(process: subprocess.Popen[bytes]) -> None:
    """With no warning, as when its machine loses power."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def loopback_cluster(caches: Sequence[Path]) -> Iterator[Cluster]:
    """One worker for each cache, which must hold its downloads. With none, only the network."""
    with ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="ray", dir="/tmp")))
        holder = Supervised(["sleep", "inf"], variables=os.environ, folder=folder, isolate=True)
        if not held.enter_context(holder).isolated:
            raise RuntimeError("this system allows no network namespace")
        while not (children := holder.children()):
            time.sleep(0.01)
        as_user = ["--user", "--preserve-credentials"] * (os.geteuid() != 0)
        cluster = Cluster(
            ["nsenter", f"-t{children[0].pid}", "--net", "--uts", *as_user], folder, held
        )
        if caches:
            head = ["--head", "--num-cpus=0", "--include-dashboard=false"]
            cluster.add_node(head, folder / "head")
        for number, cache in enumerate(caches):
            ports = [f"--{x}-worker-port={20000 + 200 * number + n}" for x, n in _PORT_RANGE]
            flags = [f"--address={ADDRESS}", "--num-cpus=1", *ports]
            cluster.workers.append(cluster.add_node(flags, cache))
        yield cluster


_PORT_RANGE = ("min", 0), ("max", 199)


def main() -> None:
    """The cost of one more job: the difference between a long run and a short one."""
    with tempfile.TemporaryDirectory() as scratch:
        (project := Path(scratch, "project")).mkdir()
        (project / "matrix.toml").write_text(
            '[smokes.nothing]\ncommand = ["python", "-c", ""]\n'
            '[stacks.bare]\npython = "3.12"\nrequirements = ["six"]\nsmokes = ["nothing"]\n'
        )
        caches = [Path(scratch, name) for name in ("one", "two")]
        for cache in caches:
            variables = os.environ | {"RLHARNESS_CACHE": str(cache)}
            subprocess.run([*RLHARNESS, "smoke"], cwd=project, env=variables, check=True)
        with loopback_cluster(caches) as cluster:

            def seconds(flags: list[str], seeds: int) -> float:
                command = [*RLHARNESS, "smoke", "--offline", f"--seeds={seeds}", *flags]
                variables, begun = {"RLHARNESS_CACHE": str(caches[0])}, time.monotonic()
                if cluster.start(command, project, variables, log := Path(scratch, "log")).wait():
                    raise RuntimeError(log.read_text())
                return time.monotonic() - begun

            ways = {"local": ["--jobs=2"], "ray": ON_RAY}
            seconds(ON_RAY, FEW)  # Ray starts its workers
            rounds = [
                {way: (seconds(flags, FEW), seconds(flags, MANY)) for way, flags in ways.items()}
                for _ in range(ROUNDS)
            ]
    each = {x: median((one[x][1] - one[x][0]) / (MANY - FEW) for one in rounds) for x in ways}
    for way, cost in each.items():
        start = median(one[way][0] for one in rounds) - FEW * cost
        print(f"{way}: {cost * 1000:.0f} ms for each job, and {start:.1f} s to start")
    print(f"ray / local: {each['ray'] / each['local']:.2f}")


if __name__ == "__main__":
    main()
