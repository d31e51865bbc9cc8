"""What a smoke can see, and that nothing of it is left."""

import getpass
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from rlharness.system.privacy import Scrubber
from support import (
    RLHARNESS,
    is_alive,
    needs_namespaces,
    own_smoke,
    rlharness,
    run_own_smoke,
    start,
    wait_until,
    write,
)

DAEMON = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        open("draft", "w").write(f"{os.getpid()}")
        os.rename("draft", "daemon")
        time.sleep(600)
    os._exit(0)
while not os.path.exists("daemon"):
    time.sleep(0.01)
"""


def test_no_progress_is_a_hang_whatever_is_printed_or_repeated(tmp_path):
    code = """
    import time
    from smoke.events import Run
    def stuck_here(run):
        while True:
            print("still alive")
            run.updates(3, 0.1)
            time.sleep(0.05)
    stuck_here(Run(1))
    """
    _, cell = run_own_smoke(tmp_path, code, "stall = 4", module=True)
    assert (cell["reason"], cell["updates"]) == ("hang", 3)
    assert "no progress" in cell["detail"]
    assert "in stuck_here" in cell["text"]


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="needs Linux's scheduler")
def test_waiting_for_a_core_is_no_hang(tmp_path):
    core = min(os.sched_getaffinity(0))
    code = f"""
    import os, time
    from smoke.events import Run
    run = Run(1)
    run.updates(1, 0.1)
    os.sched_setaffinity(0, [{core}])
    os.nice(3)
    end = time.monotonic() + 3.8
    while time.monotonic() < end:
        pass
    run.updates(2, 0.1)
    """
    spin = f"import os; os.sched_setaffinity(0, [{core}]); any(iter(int, 1))"
    others = [subprocess.Popen([sys.executable, "-c", spin], start_new_session=True) for _ in "ab"]
    try:
        _, cell = run_own_smoke(tmp_path, code, "stall = 3", module=True)
    finally:
        for other in others:
            other.kill()
            other.wait()
    assert (cell["reason"] != "hang", cell["updates"]) == (True, 2)


def test_slow_progress_is_no_hang_until_the_timeout(tmp_path):
    code = """
    import itertools, time
    from smoke.events import Run
    run = Run(1)
    for step in itertools.count():
        run.steps(step)
        time.sleep(0.05)
    """
    _, cell = run_own_smoke(tmp_path, code, "stall = 4\ntimeout = 6", module=True)
    assert "timeout of 6 s" in cell["detail"]


def test_a_child_that_left_its_group_is_ended_after_a_pass(tmp_path):
    _, cell = run_own_smoke(tmp_path, DAEMON)
    assert cell["outcome"] == "pass"
    assert not is_alive((tmp_path / "daemon").read_text())


def test_the_portable_path_ends_a_daemon_too_and_admits_that_it_does_not_isolate(tmp_path):
    _, cell = run_own_smoke(tmp_path, DAEMON, env={"RLHARNESS_PORTABLE": "1"})
    assert (cell["outcome"], cell["isolated"]) == ("pass", False)
    assert not is_alive((tmp_path / "daemon").read_text())


def test_a_hang_ends_a_tree_that_ignores_signals(tmp_path):
    code = DAEMON + "signal.signal(signal.SIGABRT, signal.SIG_IGN); time.sleep(600)"
    _, cell = run_own_smoke(tmp_path, code, "timeout = 3")
    assert cell["reason"] == "hang"
    assert not is_alive((tmp_path / "daemon").read_text())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_harness(tmp_path, stop):
    own_smoke(tmp_path, DAEMON + "time.sleep(600)")
    harness = start("smoke", "--python", sys.executable, cwd=tmp_path)
    wait_until((tmp_path / "daemon").exists)
    harness.send_signal(stop)
    _, errors = harness.communicate(timeout=60)
    assert "Traceback" not in errors
    wait_until(lambda: not is_alive((tmp_path / "daemon").read_text()), 30)
    (cell,) = json.loads((tmp_path / "reports/local/results.json").read_text())["cells"]
    assert (cell["outcome"], cell["reason"]) == ("not-run", "interrupted")


def test_memory_past_the_declared_limit(tmp_path):
    code = "import time; held = b'x' * 2**28; time.sleep(600)"
    _, cell = run_own_smoke(tmp_path, code, "memory-gib = 0.1")
    assert cell["reason"] == "out-of-memory"


def test_a_flood_of_bytes_keeps_both_ends(tmp_path):
    code = r"""
    import os
    print("first words")
    for _ in range(400):
        os.write(1, b"\xff\xfe" * 100 + b"x" * 100_000)
    print()
    raise ValueError("last words")
    """
    _, cell = run_own_smoke(tmp_path, code)
    assert cell["detail"] == "ValueError: last words"
    assert cell["text"].splitlines()[1] == "first words"
    assert len(cell["text"]) < 5 * 2**20


def test_a_smoke_sees_nothing_of_the_users_setup(tmp_path):
    write(tmp_path / "site" / "poison.py", "")
    code = f"""
    import importlib.util, os, site
    assert not importlib.util.find_spec("poison") and not site.ENABLE_USER_SITE
    assert os.environ["HOME"] != {str(Path.home())!r} and not os.listdir(os.environ["HOME"])
    assert "JAX_ENABLE_X64" not in os.environ and os.environ["GIVEN"] == "yes"
    """
    env = {"PYTHONPATH": str(tmp_path / "site"), "JAX_ENABLE_X64": "1"}
    _, cell = run_own_smoke(tmp_path, code, 'env = { GIVEN = "yes" }', env=env)
    assert cell["outcome"] == "pass", cell["text"]


def test_an_interpreter_keeps_the_pythonpath_that_holds_its_framework(tmp_path):
    write(tmp_path / "site" / "framework.py", "")
    env = {"PYTHONPATH": str(tmp_path / "site")}
    _, cell = run_own_smoke(tmp_path, "import framework", 'imports = ["framework"]', env=env)
    assert cell["outcome"] == "pass"
    done = rlharness("smoke", "--python", sys.executable, cwd=tmp_path)
    assert done.returncode == 2
    assert "mine needs framework" in done.stderr


@needs_namespaces
@pytest.mark.parametrize("opts_out", [False, True])
def test_a_smoke_has_a_loopback_of_its_own_unless_it_opts_out(tmp_path, opts_out):
    with socket.create_server(("127.0.0.1", 0)) as outside:
        code = f"""
        import socket
        print("outside:", socket.socket().connect_ex({outside.getsockname()!r}) == 0)
        inside = socket.create_server(("127.0.0.1", 0))
        socket.create_connection(inside.getsockname())
        """
        _, cell = run_own_smoke(tmp_path, code, f"network = {str(opts_out).lower()}")
    assert (cell["outcome"], cell["isolated"]) == ("pass", not opts_out)
    assert f"outside: {opts_out}" in cell["text"]


@needs_namespaces
@pytest.mark.skipif(len(socket.if_nameindex()) < 2, reason="there is no network to be exposed to")
def test_where_namespaces_are_forbidden_it_runs_with_a_warning(tmp_path):
    own_smoke(tmp_path, "")
    forbid = 'echo 0 > /proc/sys/user/max_net_namespaces && exec "$@"'  # in a namespace of ours
    command = ["unshare", "-r", "sh", "-c", forbid, "sh", *RLHARNESS, "smoke", "--json"]
    done = subprocess.run(
        [*command, "--python", sys.executable], cwd=tmp_path, capture_output=True, text=True
    )
    (cell,) = json.loads(done.stdout)["cells"]
    assert (cell["outcome"], cell["isolated"]) == ("pass", False)
    assert "warning: this system allows no network namespace" in done.stderr


@needs_namespaces
def test_the_hosts_name_leads_to_the_loopback_though_it_has_an_address_on_a_lan(tmp_path):
    own_smoke(tmp_path, "import socket; print('at', socket.gethostbyname(socket.gethostname()))")
    write(tmp_path / "hosts", "127.0.0.1 localhost\n192.0.2.7 node7\n")
    as_node = 'hostname node7 && mount --bind hosts /etc/hosts && exec "$@"'
    command = ["unshare", "-rumn", "sh", "-c", as_node, "sh", *RLHARNESS, "smoke"]
    subprocess.run([*command, "--python", sys.executable], cwd=tmp_path, check=True)
    assert "at 127.0.0.1" in next(tmp_path.glob("reports/local/logs/*.log")).read_text()


@pytest.mark.parametrize("exceptions", [{}, {"NO_PROXY": "lab.example"}, {"no_proxy": "*"}])
def test_calls_to_this_machine_pass_by_the_users_proxy(tmp_path, exceptions):
    code = f"""
    import os
    from urllib.request import proxy_bypass
    assert {{"localhost", "127.0.0.1"}} <= set(os.environ["no_grpc_proxy"].split(","))
    assert proxy_bypass("localhost") and proxy_bypass("127.0.0.1")
    assert proxy_bypass("lab.example") == {bool(exceptions)}
    assert proxy_bypass("other.example") == {"no_proxy" in exceptions}
    """
    env = {"https_proxy": "http://127.0.0.1:9", "no_proxy": "", "NO_PROXY": ""} | exceptions
    _, cell = run_own_smoke(tmp_path, code, env=env)
    assert cell["outcome"] == "pass", cell["text"]


def test_nothing_published_names_the_user_or_the_machine(tmp_path):
    home = tmp_path / "home" / "mária"
    code = f"raise OSError({str(home)!r} + '/data of mária at https://me:s3cret@example.invalid/x')"
    _, cell = run_own_smoke(tmp_path / "project", code, env={"HOME": str(home), "LOGNAME": "mária"})
    assert cell["detail"] == "OSError: ~/data of <user> at https://example.invalid/x"
    for path in filter(Path.is_file, (tmp_path / "project/reports").rglob("*")):
        for private in ("mária", "s3cret", str(tmp_path), os.path.dirname(sys.executable)):  # noqa: PTH120
            assert private not in path.read_text(), path


def test_names_are_hidden_as_whole_words_unless_a_package_has_them(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "gpu7.lab.example")
    monkeypatch.setattr(getpass, "getuser", lambda: "ray")
    scrub = Scrubber({})
    assert scrub("ray@gpu7 gpu7.lab.example array gpu77") == "<user>@<host> <host> array gpu77"
    scrub.learn({}, ["ray"])
    assert scrub("ray/rllib on gpu7") == "ray/rllib on <host>"
