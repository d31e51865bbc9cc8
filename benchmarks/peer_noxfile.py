"""What a lab would write without rlharness. `peers.json` beside it lists the work."""

import json
from pathlib import Path
from typing import Any

import nox

for peer in json.loads(Path("peers.json").read_text()):

    @nox.session(name=peer["stack"], python=peer["python"], venv_params=["--system-site-packages"])
    def train(session: nox.Session, peer: dict[str, Any] = peer) -> None:
        session.install("--no-deps", "--require-hashes", "-r", peer["requirements"])
        packages = next(Path(session.virtualenv.location).glob("lib/python*/site-packages"))
        for patch in peer["patches"]:
            text = (file := packages / patch["file"]).read_text()
            file.unlink()
            file.write_text(text.replace(patch["old"], patch["new"]))
        for arguments in peer["runs"]:
            session.run("python", *arguments, env=peer["variables"])
