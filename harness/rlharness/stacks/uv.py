"""Calling uv with the user's mirrors, and with none of their other settings."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from rlharness.errors import CannotRun
from rlharness.matrix.inherit import packages_on
from rlharness.matrix.model import Device, Stack
from rlharness.paths import cache_folder
from rlharness.privacy import without_credentials
from rlharness.processes.supervised import Supervised
from rlharness.progress import Progress
from rlharness.stacks.failures import failure

# uv's other variables, such as UV_OVERRIDE, would change what a lock means.
_ABOUT_ACCESS = re.compile(
    r"UV_(.*INDEX.*|HTTP_.*|CONCURRENT_.*|CACHE_DIR|CONFIG_FILE|NO_CONFIG|OFFLINE|NATIVE_TLS"
    r"|SYSTEM_CERTS|INSECURE_HOST|KEYRING_PROVIDER|CREDENTIALS_DIR|LINK_MODE)"
)
_WORTH_SHOWING = re.compile(r"^\s*((?:Downloading|Building|Updating) \S+(?: \(\S+\))?)", re.M)


@dataclass(frozen=True)
class Sources:
    """Where a stack's packages come from, besides the default index."""

    folder: Path  # what relative `find-links` start from
    find_links: list[str] = field(default_factory=list)
    indexes: list[str] = field(default_factory=list)
    direct_urls: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, stack: Stack, device: Device) -> "Sources":
        packages = packages_on(stack, device)
        urls = re.findall(r"[\w+]+://\S+", " ".join(packages.requirements + packages.overrides))
        return cls(stack.folder, packages.find_links, packages.indexes, urls)

    def arguments(self) -> list[str]:
        links = [link if "://" in link else self.folder / link for link in self.find_links]
        return [*(f"--find-links={x}" for x in links), *(f"--index={x}" for x in self.indexes)]

    def with_credentials(self, text: str) -> str:
        """A lock holds no credentials, so a direct URL takes them from the matrix again."""
        for url in self.direct_urls:
            private = f"://{urlsplit(url).netloc}/"
            text = text.replace(without_credentials(private), private)
        return text


@dataclass(frozen=True)
class Uv:
    """`uv pip`, for one interpreter."""

    python: Path
    glibc: str
    sources: Sources
    scratch: Path
    progress: Progress

    def file(self, name: str, lines: Sequence[str]) -> Path:
        path = self.scratch / name
        path.write_text(self.sources.with_credentials("\n".join(lines)) + "\n", encoding="utf-8")
        return path

    def run(self, doing: str, verb: str, *arguments: str | Path) -> str:
        from uv import find_uv_bin

        command: list[str | Path] = [
            *(find_uv_bin(), "pip", verb, "--color=never", "--no-python-downloads"),
            f"--python={self.python}",
            f"--python-platform=x86_64-manylinux_{self.glibc.replace('.', '_')}",
            *self.sources.arguments(),
            *arguments,
        ]
        output, status = "", doing
        with Supervised(command, variables=uv_variables(), folder=self.scratch) as process:
            for chunk in process.output():
                output += (text := chunk.decode(errors="replace"))
                if steps := _WORTH_SHOWING.findall(without_credentials(text)):
                    status = f"{doing}: {steps[-1].lower()}"
                self.progress(status)
        if process.exit_code != 0:
            raise failure(doing, output)
        return output


def forget(names: Sequence[str]) -> None:
    """Drop these packages from uv's cache. It waits for other uv processes to finish."""
    from uv import find_uv_bin

    command = [find_uv_bin(), "cache", "clean", "--quiet", "--", *names]
    if subprocess.run(command, env=uv_variables(), cwd=cache_folder(), check=False).returncode:
        raise CannotRun(
            "damaged-cache", f"the files of {', '.join(names)} stay damaged: run `rlharness clean`"
        )


def uv_variables() -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if _ABOUT_ACCESS.fullmatch(name) or not name.startswith(("UV_", "PYTHON"))
    }
    # Beside the environments, uv's cache can be hard-linked into them.
    return {"UV_CACHE_DIR": str(cache_folder() / "downloads" / "uv"), **kept}
