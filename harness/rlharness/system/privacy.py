"""Keeping credentials, and who and where the user is, out of what gets published."""

import getpass
import os
import re
import socket
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from rlharness.system.mirrors import configured_urls

HIDDEN = "***"

_LOGIN = re.compile(r"(?<=://)(?!git@)[^/\s'\"`]{1,2000}@|(?<=/)t/[\w-]{12,200}/")
_URL = re.compile(
    r"(?P<host>(?:git\+)?https?://[^/\s'\"`<>?#]*)(?P<path>[^\s'\"`<>()?#]*)"
    r"(?:\?(?P<query>[^\s'\"`<>()#]*))?"
)
_SECRET_NAME = re.compile(
    r"(key|token|secret|password|passwd|passphrase|credential|signature"
    r"|(?<![a-z])(auth|authorization|pass|pat|sig|jwt))s?(?![a-z])",
    re.IGNORECASE,
)
_DIGEST = re.compile(r"[0-9a-f]{40}|[0-9a-f]{60}|[0-9a-f]{64}")  # a commit, or a file's hash
_SHORTEST_SECRET = 6  # hiding "1" or "true" would garble a log
_NAMES_NOBODY = {"", "/", "root", "localhost"}


def without_login(text: str) -> str:
    """Drop `user:password@`, and conda's `t/<token>/`, from every URL.

    This is part of the recipe of a lock's `inputs`, so it must never change.
    """
    return _LOGIN.sub("", text)


def without_credentials(text: str) -> str:
    """Drop the login and the secret parameters of every URL, and hide what looks like a token.

    For messages. Where the URLs must go on working, use `without_secrets`, which does not guess.
    """
    return _URL.sub(_without_tokens, without_secrets_of(text, []))


def without_secrets_of(text: str, urls: Iterable[str]) -> str:
    """Drop every URL's login and secret parameters, and hide the secrets of these registries."""
    return _hide(_URL.sub(_without_parameters, without_login(text)), _secrets_of(urls))


def without_secrets(text: str, urls: Iterable[str] = ()) -> str:
    """As `without_secrets_of`, and also hide the secrets of the user's variables and mirrors."""
    return _hide(without_secrets_of(text, []), _user_secrets({}, urls))


def _without_tokens(url: re.Match[str]) -> str:
    if url["host"].startswith("git+"):
        return url[0]
    parts = url["path"].split("/")
    path = "/".join(HIDDEN if _is_token(x) and not _DIGEST.fullmatch(x) else x for x in parts)
    return url["host"] + path + ("" if url["query"] is None else f"?{url['query']}")


def _without_parameters(url: re.Match[str]) -> str:
    if not url["query"]:
        return url[0]
    kept = "&".join(one for one in url["query"].split("&") if not _is_secret_parameter(one))
    return url["host"] + url["path"] + (kept and f"?{kept}")


def _is_secret_parameter(parameter: str) -> bool:
    name, equals, _ = parameter.partition("=")
    return bool(_SECRET_NAME.search(name)) if equals else _is_token(name)


def _is_token(segment: str) -> bool:
    """Whether a part of a path looks random, unlike `cu118` or `onnxruntime-cuda-12`."""
    if not re.fullmatch(r"[\w=%-]{10,}", segment):
        return False
    runs = re.findall(r"[A-Za-z0-9]+", segment)
    changes = sum(len(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", run)) - 1 for run in runs)
    return (
        changes >= max(4, len(segment) // 5)
        or any(len(run) >= 12 and len(re.findall(r"\d", run)) >= 3 for run in runs)
        or bool(re.search(r"s[e3]cret|t[o0]ken(?!iz)", segment, re.IGNORECASE))
    )


def _secrets_of(urls: Iterable[str]) -> set[str]:
    found = set()
    for url in _URL.finditer(" ".join(urls)):
        login = url["host"].partition("://")[2].rpartition("@")[0]
        user, _, password = login.partition(":")
        found |= {password, user if _is_token(user) else ""}
        found.update(filter(_is_token, url["path"].split("/")))
        parameters = filter(_is_secret_parameter, (url["query"] or "").split("&"))
        found.update(parameter.split("=", 1)[-1] for parameter in parameters)
    return found | set(map(unquote, found))


def _user_secrets(variables: Mapping[str, str], urls: Iterable[str]) -> set[str]:
    found, urls = set(), [*urls, *configured_urls()]
    for name, value in [*os.environ.items(), *variables.items()]:
        if _SECRET_NAME.search(name) and not (value.startswith("/") and os.path.lexists(value)):
            # Line by line, as a log is scrubbed; and as a URL or a `repr` would show it.
            found |= {*value.splitlines(), quote(value, safe=""), repr(value)[1:-1]}
        elif re.search(r"INDEX|FIND_LINKS|CHANNEL|PROXY", name, re.IGNORECASE):
            urls.append(value)
    return found | _secrets_of(urls)


def _hide(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(map(str.strip, secrets), key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return text


class Scrubber:
    """Gives `places` and the home their labels, and hides secrets, the user and the host.

    The secrets are the values of variables with names such as `API_KEY`, in this process or in
    `variables`, and the passwords and tokens in `urls` and in the user's mirrors.
    """

    def __init__(
        self,
        places: Mapping[Path, str],
        variables: Mapping[str, str] | None = None,
        urls: Iterable[str] = (),
    ) -> None:
        self._secrets = _user_secrets(variables or {}, urls)
        host = socket.gethostname()
        self._labels = {host: "<host>", host.partition(".")[0]: "<host>"}
        with suppress(KeyError, OSError):  # a container's user may have no name
            self._labels[getpass.getuser()] = "<user>"
        self.learn({**places, Path("~").expanduser(): "~"}, _NAMES_NOBODY)

    def learn(self, places: Mapping[Path, str], keep: Collection[str]) -> None:
        """Label more paths. Words in `keep` stay: a user called `ray` must read Ray's errors."""
        labels = self._labels | {str(place): label for place, label in places.items()}
        self._labels = {text: label for text, label in labels.items() if text not in keep}
        longest_first = "|".join(map(re.escape, sorted(self._labels, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![^\W_])(?:{longest_first})(?![^\W_])")

    def __call__(self, text: str) -> str:
        text = _hide(without_credentials(text), self._secrets)
        return self._pattern.sub(lambda match: self._labels[match[0]], text)
