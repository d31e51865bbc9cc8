"""A small process between the harness and a command, run as a script.

It finds every descendant, even one that has left its process group.
Its standard input is a socket to the harness. When that closes, for whatever reason (SIGKILL
too), it ends them all.

It starts for every run and every call of uv, and most of those leave no process behind. So psutil,
which would double its cost, is imported only where it is used.
"""

from __future__ import annotations

import ctypes
import fcntl
import json
import os
import resource
import select
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    import psutil

CLONE_NEWUTS, CLONE_NEWUSER, CLONE_NEWNET = 0x04000000, 0x10000000, 0x40000000
CLONE_NEWNS, MS_REC, MS_SLAVE = 0x20000, 0x4000, 0x80000
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1
MOST_DUMPS = 16
SECONDS_TO_END = 10  # after an interrupt

libc = ctypes.CDLL(None)


class Portable:
    """What any POSIX system allows. Descendants are known by a variable that they inherit."""

    def __init__(self) -> None:
        self.variables = {"RLHARNESS_SUPERVISOR": os.urandom(16).hex()}

    def isolate(self) -> bool:
        """Leave only the loopback interface in reach, and say whether that worked."""
        return False

    def overlay(self, folder: str, layers: str) -> bool:
        """Send all writes in `folder` to `upper` in `layers`, and say whether that worked."""
        return False

    def before_command(self) -> None:
        """Runs in the command's process."""

    def descendants(self) -> list[psutil.Process]:
        import psutil

        found = {one.pid: one for one in psutil.Process().children(recursive=True)}
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if self.variables.items() <= process.environ().items():
                    found[process.pid] = process
        return list(found.values())


class Linux(Portable):
    """Orphans are adopted, so none can hide, and the command can have a network of its own."""

    def __init__(self) -> None:
        self.variables = {}
        libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def isolate(self) -> bool:
        if can_isolate():
            enter_namespace()
            return True
        import psutil

        return all(name == "lo" or not stats.isup for name, stats in psutil.net_if_stats().items())

    def overlay(self, folder: str, layers: str) -> bool:
        try:
            unshare(CLONE_NEWNS)
            # As descriptors, since a comma or a colon in a path would split the options.
            places = {"lower": folder, "upper": f"{layers}/upper", "work": f"{layers}/work"}
            opened = {role: os.open(place, os.O_PATH) for role, place in places.items()}
            os.fchmod(os.open(places["upper"], os.O_RDONLY), os.fstat(opened["lower"]).st_mode)
        except OSError:
            return False
        options = [f"{role}dir=/proc/self/fd/{number}" for role, number in opened.items()]
        data = ",".join([*options, "userxattr"]).encode()
        if libc.mount(None, b"/", None, MS_REC | MS_SLAVE, None) != 0:
            return False
        return bool(libc.mount(b"overlay", os.fsencode(folder), b"overlay", 0, data) == 0)

    def before_command(self) -> None:
        libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)

    def descendants(self) -> list[psutil.Process]:
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:  # the usual case, which spares a look at every process
            return []
        import psutil

        return psutil.Process().children(recursive=True)


def can_isolate() -> bool:
    # Tried in a child: Ubuntu grants the namespace, then forbids its loopback, with no way back.
    if (child := os.fork()) == 0:
        try:
            enter_namespace()
        except OSError:
            os._exit(1)
        os._exit(0)
    return os.waitpid(child, 0)[1] == 0


def unshare(kind: int) -> None:
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(kind) != 0:
        if libc.unshare(CLONE_NEWUSER | kind) != 0:
            raise OSError("no namespace")
        maps = {"uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in {"setgroups": "deny", **maps}.items():
            with open(f"/proc/self/{name}", "w", encoding="ascii") as file:
                file.write(text)


def enter_namespace() -> None:
    unshare(CLONE_NEWNET)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    # Ray looks up the host's name, which on a cluster's node gives an address now out of reach.
    if libc.unshare(CLONE_NEWUTS) == 0:
        with suppress(OSError):
            socket.sethostname("localhost")


def say(text: str) -> None:
    with suppress(OSError):
        os.write(1, f"\n[rlharness] {text}\n".encode(errors="replace"))


def dump_stacks(system: Portable) -> None:
    """Under PYTHONFAULTHANDLER, SIGABRT makes Python print every thread's stack as it dies."""
    import psutil

    for process in system.descendants()[:MOST_DUMPS]:
        with suppress(psutil.Error):
            if not os.path.basename(process.exe()).startswith("python"):
                continue
            say(f"stacks of process {process.pid}: {' '.join(process.cmdline())[:200]}")
            process.send_signal(signal.SIGABRT)
            deadline = time.monotonic() + 2
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.01)


def end_descendants(system: Portable, group: int) -> None:
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    while True:
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if not (left := system.descendants()):
            return
        import psutil

        for process in left:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.005)


def watch(system: Portable, child: int, harness: socket.socket) -> int | None:
    """The command's exit code, or None if the harness asked to stop, or is gone."""
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == child:
            return os.waitstatus_to_exitcode(status)
        if not ended and select.select([harness], [], [], 0.02)[0]:
            with suppress(OSError):
                if (order := harness.recv(16)) == b"dump":
                    dump_stacks(system)
                elif order == b"interrupt":
                    interrupt(child, harness)
            return None


def interrupt(child: int, harness: socket.socket) -> None:
    os.killpg(child, signal.SIGINT)
    deadline = time.monotonic() + SECONDS_TO_END
    while time.monotonic() < deadline and not select.select([harness], [], [], 0.02)[0]:
        with suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
        os.killpg(child, 0)  # it raises once all of them have ended


def main() -> None:
    harness = socket.socket(fileno=0)

    def tell(**message: object) -> None:
        with suppress(OSError):
            harness.sendall(json.dumps(message).encode() + b"\n")

    order = json.loads(harness.makefile("rb").readline())
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(stop, lambda *_: harness.shutdown(socket.SHUT_RD))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    is_linux = sys.platform == "linux" and not os.environ.get("RLHARNESS_PORTABLE")
    system, layers = Linux() if is_linux else Portable(), order["overlay"]
    isolated = order["isolate"] and system.isolate()
    tell(isolated=isolated, has_overlay=(has_overlay := bool(layers and system.overlay(*layers))))
    if layers and not has_overlay:
        return
    try:
        child = subprocess.Popen(
            order["command"],
            cwd=order["folder"],
            env=order["variables"] | system.variables,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=system.before_command,
        )
    except OSError as error:
        say(f"cannot start {order['command'][0]!r}: {error.strerror}")
        tell(exit_code=127)
        return
    try:
        tell(exit_code=watch(system, child.pid, harness))
    finally:
        end_descendants(system, child.pid)


if __name__ == "__main__":
    main()
