"""Runs `rlharness` in a fork of a server that has imported it, which spares a second each time.

Each command still has a process of its own, with its own variables, folder, streams and exit code.
A test starts a tiny client, which hands those to the server and ends as the command ends.
"""

import atexit
import gc
import itertools
import marshal
import os
import pkgutil
import runpy
import socket
import subprocess
import sys
import threading
from importlib import import_module
from pathlib import Path

SHARES_INTERPRETER = "RLHARNESS_TEST_SHARES_INTERPRETER"  # set by the fixture
_CLIENT = """
import _socket, marshal, posix, sys
ours, theirs = _socket.socketpair()
files = [0, 1, 2, posix.open(".", posix.O_PATH), theirs.fileno()]
files = b"".join(file.to_bytes(4, sys.byteorder) for file in files)
request = marshal.dumps((sys.argv[2:], posix.environ))
server = _socket.socket(fileno=int(sys.argv[1]))
server.sendmsg([request], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, files)])
theirs.close()
if (code := int(ours.recv(16))) < 0:
    posix.kill(posix.getpid(), -code)
posix._exit(code)
"""
# Scripts, which act when they are imported, and what needs Ray or pytest.
_NOT_PRELOADED = (
    *("__main__", ".startup", ".restore", ".supervisor", ".record_", ".for_builds"),
    *(".cluster", ".testing"),
)


def _read_at_start(variables):
    names = ("PYTHON", "LC_", "LANG", "LD_", "TZ")
    return {name: value for name, value in variables.items() if name.startswith(names)}


_VARIABLES = dict(os.environ)  # before any test has changed them
# Two servers take turns, so that two runs which must agree have different orders in their sets.
_turns, _servers, _mutex = itertools.cycle([0, 1]), {}, threading.Lock()


def can_serve(variables):
    is_alike = _read_at_start(variables) == _read_at_start(_VARIABLES)
    return is_alike and not os.environ.get("RLHARNESS_TEST_FRESH")


def run(arguments, **options):
    """As `subprocess.run` of `rlharness` with these arguments."""
    with _mutex:
        if (turn := next(_turns)) not in _servers:
            _servers[turn] = _start_server()
    link = _servers[turn].fileno()
    client = [sys.executable, "-I", "-S", "-c", _CLIENT, str(link)]
    return subprocess.run([*client, *arguments], pass_fds=[link], **options)


def _start_server():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)  # as a command has
    with theirs:
        command = [sys.executable, "-P", __file__, str(theirs.fileno())]
        server = subprocess.Popen(command, env=_VARIABLES, pass_fds=[theirs.fileno()], **pipes)
    assert ours.recv(16) == b"ready", server.communicate()[1].decode()
    atexit.register(lambda: (ours.close(), server.communicate()))
    return ours


def _preload():
    """Import everything, and read the bundled files that a process reads only once."""
    import rlharness
    from rlharness.locking.nearest import nearest_lock
    from rlharness.packages.distributions import name_table
    from rlharness.reports.templating import TEMPLATES
    from rlharness.system.files import bundled_folder

    for module in pkgutil.walk_packages(rlharness.__path__, "rlharness."):
        if not any(part in module.name for part in _NOT_PRELOADED):
            import_module(module.name)
    for name in TEMPLATES.list_templates(["html", "svg"]):
        TEMPLATES.get_template(name)
    nearest_lock(rlharness.load_matrix(bundled_folder() / "matrix.toml"), {})
    name_table()
    gc.freeze()  # or the collector of each fork would copy every page


def _serve(tests):
    """Returns each request in a process of its own. The server itself ends when the tests do."""
    tests.send(b"ready")
    watchers = set()
    while True:
        request, files, *_ = socket.recv_fds(tests, 2**20, 5)
        watchers = {pid for pid in watchers if not os.waitpid(pid, os.WNOHANG)[0]}
        if not request:
            os._exit(0)
        if watcher := os.fork():
            watchers.add(watcher)
            _close(files)
            continue
        tests.close()
        *streams, folder, client = files
        if command := os.fork():
            _close(streams)
            try:
                os.write(client, b"%d" % os.waitstatus_to_exitcode(os.waitpid(command, 0)[1]))
            finally:
                os._exit(0)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.fchdir(folder)
        _close(files)
        return marshal.loads(request)


def _close(files):
    for file in files:
        os.close(file)


def _main():
    exit_code = 1  # as for an exception, which Python prints before it calls `leave`

    @atexit.register  # the first to be registered is the last to be called
    def leave():
        """Python would go on to free every module, which takes longer than most commands."""
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(exit_code)

    _preload()
    shared = runpy.run_path(str(Path(__file__).with_name("shared_interpreter.py")))
    sys.argv[1:], variables = _serve(socket.socket(fileno=int(sys.argv[1])))
    os.environb.clear()
    os.environb.update(variables)
    if SHARES_INTERPRETER in os.environ:
        import_module("rlharness.registries.conda").installing = shared["installing"]
    try:
        runpy.run_module("rlharness", run_name="__main__", alter_sys=True)
    except SystemExit as end:
        exit_code = end.code or 0


if __name__ == "__main__":
    _main()
