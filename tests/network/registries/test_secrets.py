"""Each writing command, against an index with a planted secret. What it wrote is searched."""

import tarfile
from pathlib import Path

import pytest

from support import PYTHON, index, rlharness, wheel, write

TOKEN, PASSWORD = "k9x2q", "swordfish"
FROM_THE_MATRIX = [
    ["lock"],
    ["smoke"],
    ["env", "tiny", "home"],
    *(["export", "tiny", "--format", form] for form in ("requirements", "pylock", "conda")),
    ["pack", "home", "packed.tar"],
    ["freeze", "--python", "home", "--name", "frozen"],
    ["lock", "--check"],
]


def leaks(folder, runs, own):
    """The files, members of archives and commands that show a secret."""
    texts = {" ".join(done.args[4:]): (done.stdout + done.stderr).encode() for done in runs}
    for path in filter(Path.is_file, folder.rglob("*")):
        texts[name := str(path.relative_to(folder))] = path.read_bytes()
        if ".tar" in path.name and tarfile.is_tarfile(path):
            with tarfile.open(path) as archive:
                for one in filter(tarfile.TarInfo.isfile, archive):
                    texts[f"{name}/{one.name}"] = archive.extractfile(one).read()
    secrets = [f"/{TOKEN}/", f"={TOKEN}", f":{PASSWORD}"]
    return [
        name
        for name, text in texts.items()
        if name not in own and any(secret.encode() in text for secret in secrets)
    ]


@pytest.fixture(params=["written out", "in variables"])
def project(request, tmp_path, monkeypatch):
    """A project that needs an index and a single file, each behind a login and a token."""
    token, password = TOKEN, PASSWORD
    if request.param == "in variables":
        monkeypatch.setenv("PLACE", TOKEN)
        monkeypatch.setenv("WORD", PASSWORD)
        token, password = "${PLACE}", "${WORD}"
    served, folder = tmp_path / "served", tmp_path / "work/project"
    for version in ("1", "2"):
        wheel(served, "rlhalpha", version)
    file = wheel(served, "rlhbeta", "1").name
    with index(served, token=TOKEN, password=PASSWORD) as url:
        server = url.removesuffix("/simple").replace("//", f"//user:{password}@")
        write(
            folder / "requirements.txt",
            f"--extra-index-url {server}/{token}/simple\nrlhalpha\n"
            f"rlhbeta @ {server}/{token}/files/{file}",
        )
        write(folder / "train.py", "import rlhalpha, rlhbeta")
        yield folder


@pytest.mark.slow
def test_nothing_made_from_a_matrix_holds_a_secret(project):
    write(
        project / "matrix.toml",
        f'smokes.train.command = ["python", "train.py"]\n[stacks.tiny]\npython = "{PYTHON}"\n'
        'include = ["requirements.txt"]\nsmokes = ["train"]\n',
    )
    runs = [rlharness("--verbose", *command, cwd=project) for command in FROM_THE_MATRIX]
    assert [(x.args[5:], x.stdout, x.stderr[-900:]) for x in runs if x.returncode] == []
    assert leaks(project, runs, own=["requirements.txt"]) == []


@pytest.mark.slow
@pytest.mark.parametrize("command", ["solve", "revive", "bisect"])
def test_a_search_writes_no_secret_and_what_it_hands_over_works(project, command):
    out, check = project.parent / "out", "import rlhalpha; assert rlhalpha.VERSION == '1'"
    arguments = {
        "solve": ["--python", PYTHON, "-r", "requirements.txt", "--out", out],
        "revive": [".", "--python", PYTHON, "--out", out, "--", "python", "train.py"],
        "bisect": [
            *("--python-version", PYTHON, "--requirements", "requirements.txt", "--out", out),
            *("rlhalpha", "--good", "1", "--bad", "2", "--", "python", "-c", check),
        ],
    }[command]
    done = rlharness("--verbose", command, *arguments, cwd=project)
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]
    own = ["project/requirements.txt", *["out/requirements.txt"] * (command == "revive")]
    assert leaks(project.parent, [done], own) == []
    if command != "bisect":
        netrc = write(project.parent / "netrc", f"machine 127.0.0.1 login user password {PASSWORD}")
        supplied = {"TOKEN_127_0_0_1": TOKEN, "NETRC": str(netrc)}
        for again in ["lock", "--check"], ["lock", "--upgrade"], ["smoke"]:
            done = rlharness(*again, cwd=out, env=supplied)
            assert done.returncode == 0, done.stdout + done.stderr
