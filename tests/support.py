"""Tiny real wheels, projects and indexes, and the command line as a user runs it."""

import base64
import hashlib
import http.server
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import textwrap
import threading
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

import preloaded

ROOT = Path(__file__).parents[1]
PYTHON = "3.12"  # one interpreter for all tiny stacks, so that it is downloaded once
RLHARNESS = [sys.executable, "-P", "-m", "rlharness"]
needs_namespaces = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run(["unshare", "-rn", "true"]).returncode != 0,
    reason="this system allows no network namespace",
)


def rlharness(*arguments, cwd, env=None, **options):
    arguments, env = [*map(str, arguments)], os.environ | (env or {})
    options |= {"cwd": cwd, "env": env, "capture_output": True, "text": True}
    if preloaded.can_serve(env):
        done = preloaded.run(arguments, **options)
        done.args = [*RLHARNESS, *arguments]
    else:
        done = subprocess.run([*RLHARNESS, *arguments], **options)
    assert 'rlharness/cli/__init__.py", line' not in done.stderr, done.stderr
    return done


def start(*arguments, cwd, env=None):
    return subprocess.Popen(
        [*RLHARNESS, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job ignores Ctrl-C, and so would this.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def smoke(*arguments, cwd, env=None):
    """The exit code, and the cells."""
    done = rlharness("smoke", "--json", *arguments, cwd=cwd, env=env)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)["cells"]


def own_cache(folder):
    """The variable for a cache of one test's own, which has a copy of the interpreter's files."""
    from rlharness.model.progress import silent
    from rlharness.model.targets import DEFAULT_GLIBC
    from rlharness.registries import conda
    from rlharness.system.cache import downloads_folder

    conda.shared_prefix(builds := conda.solve(PYTHON, [], DEFAULT_GLIBC, [], silent), silent)
    for kind, patterns in {
        "conda": [f"{x.name}-{x.version}-{x.build}{end}" for x in builds for end in ("", ".lock")],
        "solved": ["[!.]*"],
    }.items():
        (target := folder / "downloads" / kind).mkdir(parents=True)
        if found := [x for pattern in patterns for x in (downloads_folder() / kind).glob(pattern)]:
            subprocess.run(["cp", "-a", *found, target], check=True)
    return {"RLHARNESS_CACHE": str(folder)}


def shell(script, folder):
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder)}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


def wheel(folder, name, version, files=None, requires=()):
    """By default it holds one module, named as the package, with `VERSION`."""
    stem = f"{name.replace('-', '_')}-{version}"
    if files is None:
        files = {f"{name.replace('-', '_')}/__init__.py": f"VERSION = {version!r}\n"}
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"]
    files = {path: textwrap.dedent(text) for path, text in files.items()} | {
        f"{stem}.dist-info/METADATA": "".join(
            metadata + [f"Requires-Dist: {r}\n" for r in requires]
        ),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = f"{stem}.dist-info/RECORD,,\n"
    for path, text in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=")
        record += f"{path},sha256={digest.decode()},{len(text.encode())}\n"
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(result := folder / f"{stem}-py3-none-any.whl", "w") as archive:
        for path, text in (files | {f"{stem}.dist-info/RECORD": record}).items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return result


def source_tree(name, version):
    return {
        "pyproject.toml": '[build-system]\nrequires = ["flit_core>=3.9", "iniconfig"]\n'
        'build-backend = "flit_core.buildapi"\n'
        f'[project]\nname = "{name}"\nversion = "{version}"\ndescription = "A test."\n',
        f"{name}.py": f"VERSION = {version!r}\n",
    }


def sdist(folder, name, version, files=None):
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(result := folder / f"{name}-{version}.tar.gz", "w:gz") as archive:
        for path, text in (files or source_tree(name, version)).items():
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size, entry.mtime = len(text.encode()), 10**9
            archive.addfile(entry, io.BytesIO(text.encode()))
    return result


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder):
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "A change"]):
        git(folder, *arguments)
    return git(folder, "rev-parse", "HEAD")


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.do_GET()

    def reply(self, body, content_type):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-cache")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def misbehave(self, fault):
        if fault == "login":
            self.reply(b'<!DOCTYPE html><html><a href="/sso">Sign in</a></html>', "text/html")
        else:
            self.send_error(int(fault))

    def log_message(self, *_):
        pass


@contextmanager
def serving(handler, tls=None):
    """The address of a server on the loopback. `tls` is an `ssl.SSLContext`."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def broken_registry(fault):
    """An address of ours that is `down`, `stalls`, shows a `login` page, or gives one status."""

    class Broken(Handler):
        def do_GET(self):
            self.misbehave(fault)

    if fault not in ("down", "stalls"):
        with serving(Broken) as url:
            yield url
        return
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if fault == "stalls":
            server.listen(100)
        yield f"http://127.0.0.1:{server.getsockname()[1]}"


@contextmanager
def index(folder, *, dates=None, password=None, token=None, fault=None, tls=None, yanked=()):
    """Serve the files in `folder` as an index on the loopback, and give its URL.

    `dates` gives a file's upload day by its name; if it is False, no file has one.
    With `password`, the user is `user`. A `token` must come before the path, or in the query.
    `fault` is given each path, and may return `login` or a status to answer with.
    """

    class Index(Handler):
        def do_GET(self):
            wanted = "Basic " + base64.b64encode(f"user:{password}".encode()).decode()
            path = urlsplit(self.path).path.removeprefix(f"/{token}")
            kind, _, name = path.strip("/").partition("/")
            pattern = f"{name.replace('-', '_')}-*" if kind == "simple" else name
            files = sorted(folder.glob(pattern)) if name else []
            if password and self.headers["Authorization"] != wanted:
                self.send_error(401)
            elif token and token not in self.path:
                self.send_error(403)
            elif fault and (answer := fault(path)):
                self.misbehave(answer)
            elif (kind, name) == ("simple", ""):
                names = sorted({file.name.partition("-")[0] for file in folder.glob("*-*")})
                self.reply("".join(f'<a href="{x}/">{x}</a>' for x in names).encode(), "text/html")
            elif not files:
                self.send_error(404)
            elif kind == "simple":
                page = {"meta": {"api-version": "1.1"}, "name": name, "files": [*map(entry, files)]}
                self.reply(json.dumps(page).encode(), "application/vnd.pypi.simple.v1+json")
            else:
                self.reply(files[0].read_bytes(), "application/octet-stream")

    def entry(path):
        day = (dates or {}).get(path.name, "2020-01-01")
        return {
            "filename": path.name,
            "url": f"/files/{path.name}" + (f"?token={token}" if token else ""),
            "yanked": path.name in yanked,
            "size": path.stat().st_size,
            "hashes": {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()},
        } | ({} if dates is False else {"upload-time": f"{day}T12:00:00Z"})

    with serving(Index, tls) as url:
        yield f"{url}/simple"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def tiny_project(folder, requirements=("alpha",), code="import alpha", stack=""):
    """A matrix whose one stack, `tiny`, takes its packages from `wheels`, and runs `code`."""
    (folder / "wheels").mkdir(parents=True, exist_ok=True)
    write(folder / "train.py", code)
    write(
        folder / "matrix.toml",
        f'[smokes.train]\ncommand = ["python", "train.py"]\n[stacks.tiny]\npython = "{PYTHON}"\n'
        f'requirements = {json.dumps(list(requirements))}\nfind-links = ["wheels"]\n'
        f'smokes = ["train"]\n{textwrap.dedent(stack)}',
    )
    return folder


def own_smoke(folder, code, entry="", *, module=False):
    """A matrix with one smoke, `mine`, to run under --python."""
    write(folder / "mine.py", code)
    how = 'module = "mine"' if module else 'command = ["python", "mine.py"]'
    write(folder / "matrix.toml", f"[smokes.mine]\n{how}\n{entry}\n")


def run_own_smoke(folder, code, entry="", *arguments, module=False, env=None):
    own_smoke(folder, code, entry, module=module)
    exit_code, (cell,) = smoke("--python", sys.executable, *arguments, cwd=folder, env=env)
    cell["text"] = (folder / "reports/local" / cell["log"]).read_text()
    return exit_code, cell
