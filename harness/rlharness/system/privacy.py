"""Keeping credentials, and who and where the user is, out of what gets published.

`shown_address` decides what an address may show. The rest applies that to text and to files.
"""

import getpass
import os
import re
import socket
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from rlharness.model.package_lists import VARIABLE
from rlharness.system.mirrors import configured_urls
from rlharness.system.variables import expanded_where_set

HIDDEN = "***"

_LOGIN = re.compile(r"(?<=://)(?!git@)[^/\s'\"`]{1,2000}@|(?<=/)t/[\w-]{12,200}/")
# Also one whose password was typed with a `/`, a `#` or a quote in it.
_ANY_LOGIN = re.compile(
    r"(?<=://)(?:[^/\s:@\[]{0,200}:(?!\d+\b(?!@)|\$\{)[^\s\"@]{1,200}@(?![^/\s'\"`]{0,2000}@)"
    r"|(?!git@)[^/\s'\"`]{1,2000}@)"
)
_URL = re.compile(
    r"(?P<host>(?:git\+)?(?i:https?)://[^/\s'\"`<>?#]*)(?P<path>[^\s'\"`<>()?#]*)"
    r"(?:\?(?P<query>[^\s'\"`<>()#]*))?"
)
_SECRET_NAME = re.compile(
    r"(key|token|secret|password|passwd|passphrase|credential|signature"
    r"|(?<![a-z])(auth|authorization|pass|pat|sig|jwt))s?(?![a-z])",
    re.IGNORECASE,
)
_PLAIN_PARAMETER = re.compile(
    r"api-version|at|download|file(name)?|format|inline|job|name|page|path|raw|ref|rev|tab"
    r"|tag|v|version|view",
    re.IGNORECASE,
)
_BEFORE_A_TOKEN = re.compile(r"t|(api.?|access.?)?(key|token)|auth|secret", re.IGNORECASE)
_BEFORE_A_NAME = ("simple", "+simple", "project")  # of a package
# Its path holds the names of people, such as `vwxyzjn`. Its tokens go into the login.
_A_REPOSITORY = re.compile(
    r"https://(\w+\.)?git(hub|lab|hubusercontent)\.com/|\w+://[^/]+/[^/]+/[^/]+/(-/)?"
    r"(archive|releases|raw|blob|tree|issues|pull|commit|zipball|resolve)(/|$)"
)
_FILE = re.compile(r".+\.(whl|metadata|gz|tgz|bz2|xz|zst|zip|conda|html?|json|txt|md|py)\W?")
_NUMBERED_WORD = re.compile(
    r"(cu|cuda|cudnn|rocm|py|pypi|cp|python|torch|tf|baselines|manylinux|ubuntu|aarch|arm|amd"
    r"|detectron|win|x|v|rc|dev|post)\d{1,4}",
    re.IGNORECASE,
)
_UNSPEAKABLE = re.compile(r"^[^aeiouy]{5,}$|[^aeiouy]{6}|q[^u]|j[^aeious]|[^aeiouny]x|[^aeiourl]vw")
_DIGEST = re.compile(r"[0-9a-f]{40}|[0-9a-f]{60}|[0-9a-f]{64}")  # a commit, or a file's hash
_SHORTEST_TOKEN = 4
_UNMISTAKABLE = 6  # a shorter secret is hidden only as a whole word, or a log would be garbled
_NAMES_NOBODY = {"", "/", "root", "localhost"}

# For each server, the values that this process has put into its addresses, and their variables.
_filled_in: dict[str, dict[str, str]] = {}


def shown_address(
    url: str, in_place_of: Callable[[str], str] | None = None, *, is_index: bool = False
) -> str:
    """An address without its login, and without what may be a token in its path or its query.

    For a file that must stay usable, `in_place_of` gives the text that stands for each token.
    """
    if not (found := _URL.match(url := _without_logins(url))) or url.startswith("git+"):
        return url
    hide = in_place_of or (lambda _: HIDDEN)
    parts = found["path"].split("/")
    is_index = is_index or "simple" in parts
    has_names = not is_index and _A_REPOSITORY.match(found["host"] + found["path"]) is not None
    path = [
        hide(part) if _is_token(parts, at, is_index=is_index, has_names=has_names) else part
        for at, part in enumerate(parts)
    ]
    query = []
    for parameter in filter(None, (found["query"] or "").split("&")):
        name, equals, value = parameter.partition("=")
        secret = value if equals else name
        is_plain = _PLAIN_PARAMETER.fullmatch(name) and not _looks_random(value)
        if is_plain or not secret or _is_stand_in(secret):
            query.append(parameter)
        elif in_place_of or not _SECRET_NAME.search(name):
            query.append(parameter.removesuffix(secret) + hide(secret))
    return found["host"] + "/".join(path) + "?" * bool(query) + "&".join(query) + url[found.end() :]


def _is_token(parts: list[str], at: int, *, is_index: bool, has_names: bool) -> bool:
    """Whether this part of a path may be one. It may, unless it reads as words or as a name."""
    part = parts[at]
    if len(part) < _SHORTEST_TOKEN or _is_stand_in(part) or part in _BEFORE_A_NAME:
        return False
    if _DIGEST.fullmatch(part):
        return is_index
    if _looks_random(part) or (_BEFORE_A_TOKEN.fullmatch(parts[at - 1]) and at < len(parts) - 1):
        return True
    is_name = (
        (at == len(parts) - 1 and _FILE.fullmatch(part))
        or parts[at - 1] in _BEFORE_A_NAME
        or has_names
        or (part.isdecimal() and parts[at - 1].endswith("s"))  # as in `projects/1234`
    )
    words = re.findall(r"[A-Za-z0-9]+", VARIABLE.sub(" ", unquote(part)))
    return not (is_name or all(map(_is_word, words)))


def _is_word(word: str) -> bool:
    if len(word) < _SHORTEST_TOKEN or _NUMBERED_WORD.fullmatch(word):
        return True
    if word.isdecimal():
        return bool(re.fullmatch(r"20\d\d([01]\d[0-3]\d)?", word))  # a year or a day
    is_spelled = re.fullmatch(r"[A-Za-z][a-z]+([A-Z][a-z]{2,})*|Py[A-Z][A-Za-z]+", word)
    return bool(is_spelled) and not _UNSPEAKABLE.search(word.lower())


def _looks_random(part: str) -> bool:
    """Whether it is surely no name, unlike `team42` or `onnxruntime-cuda-12`."""
    if not re.fullmatch(r"[\w=%-]{10,}", part):
        return False
    runs = re.findall(r"[A-Za-z0-9]+", part)
    changes = sum(len(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", run)) - 1 for run in runs)
    return (
        changes >= max(4, len(part) // 5)
        or any(len(run) >= 12 and len(re.findall(r"\d", run)) >= 3 for run in runs)
        or bool(re.search(r"s[e3]cret|t[o0]ken(?!iz)", part, re.IGNORECASE))
    )


def _is_stand_in(text: str) -> bool:
    return text.startswith(HIDDEN) or VARIABLE.fullmatch(text.rstrip(".,:;")) is not None


def _without_logins(text: str) -> str:
    """A login stays only if variables hold its secret."""

    def kept(login: re.Match[str]) -> str:
        user, _, secret = login[0].removesuffix("@").rpartition(":")
        return login[0] if VARIABLE.fullmatch(secret) and not _looks_random(user) else ""

    return _ANY_LOGIN.sub(kept, text)


def server_of(url: str) -> str:
    """The host and the port."""
    return re.split(r"[/?#]", _ANY_LOGIN.sub("", url).partition("://")[2])[0].lower()


def shared_addresses(urls: Iterable[str], indexes: Collection[str] = ()) -> dict[str, str]:
    """Each address as a file for others holds it: with a variable in place of each token."""
    tokens: dict[str, list[str]] = {}

    def shared(url: str) -> str:
        host = re.sub(r"[^A-Z0-9]+", "_", re.sub(r":\d+$", "", server_of(url)).upper()).strip("_")

        def variable(token: str) -> str:
            known = tokens.setdefault(host, [])
            known += [token] * (token not in known)
            number = known.index(token) + 1
            return f"${{TOKEN_{host}{f'_{number}' if number > 1 else ''}}}"

        return shown_address(url, variable, is_index=url in indexes)

    return {url: shared(url) for url in dict.fromkeys(urls)}


def conceal_variables(url: str) -> None:
    """From now on, text shows the variables of this address in place of their values."""
    for name in VARIABLE.findall(url):
        if value := os.environ.get(name):
            bare = _ANY_LOGIN.sub("", value).rstrip("/")
            spellings = dict.fromkeys(filter(None, [bare, quote(bare)]), f"${{{name}}}")
            server = server_of(full := expanded_where_set(url))
            _filled_in[server] = _filled_in.get(server, {}) | spellings
            _filled_in[server] |= dict.fromkeys(_secrets_of([full]) - spellings.keys(), HIDDEN)


def _with_variables(found: re.Match[str]) -> str:
    url, values = found[0], _filled_in.get(server_of(found[0]))
    if not values:
        return url
    either = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
    whole = rf"(?<![A-Za-z0-9])(?:{either})(?![A-Za-z0-9])"
    return re.sub(whole, lambda value: values[value[0]], url)


def without_login(text: str) -> str:
    """Drop `user:password@`, and conda's `t/<token>/`, from every URL.

    This is part of the recipe of a lock's `inputs`, so it must never change.
    """
    return _LOGIN.sub("", text)


def without_credentials(text: str) -> str:
    """A message, with each address in it as `shown_address` has it.

    Where the URLs must go on working, use `without_secrets`, which does not guess.
    """
    text = _URL.sub(_with_variables, _without_logins(text))
    return _URL.sub(lambda url: shown_address(url[0]), text)


def without_secrets(text: str, urls: Iterable[str] = ()) -> str:
    """Drop every login and secret parameter, and hide what is known to be secret.

    That is the tokens of `urls` and of the user's mirrors, and the values of secret variables.
    """
    return _without_known(text, *_user_secrets({}, urls))


def _without_known(text: str, secrets: set[str], in_addresses: set[str]) -> str:
    text = _URL.sub(_without_parameters, _URL.sub(_with_variables, _without_logins(text)))
    for secret in sorted(map(str.strip, secrets), key=len, reverse=True):
        if len(secret) >= _UNMISTAKABLE:
            text = text.replace(secret, HIDDEN)
        elif len(secret) >= _SHORTEST_TOKEN and secret in text and not _is_setting(secret):
            text = re.sub(rf"(?<![\w.]){re.escape(secret)}(?!\w)", HIDDEN, text)
    for token in filter(text.__contains__, in_addresses):  # a server's error may quote a path alone
        word = re.escape(token)
        text = re.sub(rf"(?<=/){word}(?=[/?])|([?&]([\w-]+=)?){word}(?![\w.])", r"\1***", text)
    return text


def _is_setting(value: str) -> bool:
    return bool(re.fullmatch(r"(?i)true|false|none|null|auto|basic|[\d.-]+", value))


def _without_parameters(url: re.Match[str]) -> str:
    def is_kept(parameter: str) -> bool:
        name, _, value = parameter.partition("=")
        return not _SECRET_NAME.search(name) or bool(VARIABLE.match(value) or VARIABLE.match(name))

    if not url["query"]:
        return url[0]
    kept = "&".join(filter(is_kept, url["query"].split("&")))
    return url["host"] + url["path"] + (kept and f"?{kept}")


def _tokens_in(urls: Iterable[str]) -> set[str]:
    found: list[str] = []

    def note(token: str) -> str:
        found.append(token)
        return token

    for url in _URL.finditer(_without_logins(" ".join(urls))):
        shown_address(url[0], note, is_index=not _FILE.fullmatch(url["path"]))
    return {*found, *map(unquote, found)}


def _secrets_of(urls: Sequence[str]) -> set[str]:
    """Those that are sure enough to be hidden wherever they stand, also outside an address."""
    text = " ".join(urls)
    found = set(filter(_looks_random, _tokens_in(urls)))
    for login in _ANY_LOGIN.findall(text):
        user, _, password = login.removesuffix("@").partition(":")
        found |= {password, user if _looks_random(user) or not password else ""}
    parameters = re.findall(r"[?&]([\w-]+)=([^\s&#]+)", text)
    found |= {value for name, value in parameters if _SECRET_NAME.search(name)}
    return {one for one in (*found, *map(unquote, found)) if one and not VARIABLE.search(one)}


def _user_secrets(variables: Mapping[str, str], urls: Iterable[str]) -> tuple[set[str], set[str]]:
    """What is hidden everywhere, and what only where it stands as in an address."""
    found, urls = set(), [*urls, *configured_urls()]
    for url in urls:
        conceal_variables(url)
    for name, value in [*os.environ.items(), *variables.items()]:
        if _SECRET_NAME.search(name) and not (value.startswith("/") and os.path.lexists(value)):
            # Line by line, as a log is scrubbed; and as a URL or a `repr` would show it.
            found |= {*value.splitlines(), quote(value, safe=""), repr(value)[1:-1]}
        elif re.search(r"INDEX|FIND_LINKS|CHANNEL|PROXY", name, re.IGNORECASE):
            urls.append(value)
    values = {os.environ.get(name, "") for name in VARIABLE.findall(" ".join(urls))}
    urls = list(map(expanded_where_set, urls))
    in_paths = {one.strip("/") for one in values if len(one) >= _SHORTEST_TOKEN}
    return found | _secrets_of(urls), _tokens_in(urls) | in_paths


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
        text = _without_known(without_credentials(text), *self._secrets)
        return self._pattern.sub(lambda match: self._labels[match[0]], text)
