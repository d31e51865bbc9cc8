"""Keeping credentials, and who and where the user is, out of what gets published."""

import getpass
import re
import socket
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

_CREDENTIALS = re.compile(r"(?<=://)(?!git@)[^/\s'\"`]{1,2000}@|(?<=/)t/[\w-]{12,200}/")
_NAMES_NOBODY = {"", "/", "root", "localhost"}


def without_credentials(text: str) -> str:
    """Drop `user:password@`, and conda's `t/<token>/`, from every URL."""
    return _CREDENTIALS.sub("", text)


class Scrubber:
    """Gives `places` and the home their labels, and hides the names of the user and the host."""

    def __init__(self, places: Mapping[Path, str]) -> None:
        host = socket.gethostname()
        self._labels = {host: "<host>", host.partition(".")[0]: "<host>"}
        with suppress(KeyError, OSError):  # a container's user may have no name
            self._labels[getpass.getuser()] = "<user>"
        self.learn({**places, Path("~").expanduser(): "~"}, _NAMES_NOBODY)

    def learn(self, places: Mapping[Path, str], keep: Collection[str]) -> None:
        """`keep` lists words that must stay: a user called `ray` wants to read Ray's errors."""
        labels = self._labels | {str(place): label for place, label in places.items()}
        self._labels = {text: label for text, label in labels.items() if text not in keep}
        longest_first = "|".join(map(re.escape, sorted(self._labels, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![^\W_])(?:{longest_first})(?![^\W_])")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._labels[match[0]], without_credentials(text))
