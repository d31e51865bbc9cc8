"""The only settings that are taken from the user: where packages come from, and how to get in."""

import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlharness.model.errors import BadInput, CannotRun
from rlharness.system.cache import cache_folder
from rlharness.system.files import read_text

OFFLINE = "RLHARNESS_OFFLINE"  # `--offline` sets it

# Any other setting, such as `resolution` or UV_OVERRIDE, would change what a lock means.
_UV_KEYS = re.compile(
    r"index|(extra-)?index-url|find-links|no-index|offline|keyring-provider|(https?|no)-proxy"
    r"|native-tls|system-certs|(allow-insecure|trusted)-host|concurrent-.*"
)
_INDEX_KEYS = re.compile(
    r"name|default|explicit|format|authenticate|ignore-error-codes|cache-control|.*url"
)
_TOOL_VARIABLES = ("UV_", "PIP_", "CONDA_", "PYTHON", "SETUPTOOLS_", "RUST_LOG")
_ACCESS_VARIABLES = re.compile(
    r"UV_((DEFAULT_|PROXY_)?INDEX|(PROXY_)?INDEX_\w+_(USERNAME|PASSWORD)|DEFAULT_INDEX_IS_PROXY"
    r"|HTTP_\w+|CONCURRENT_\w+|CACHE_DIR|OFFLINE|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST"
    r"|KEYRING_PROVIDER|CREDENTIALS_DIR)"
    r"|(UV|PIP)_(EXTRA_)?INDEX_URL|PIP_((CLIENT_)?CERT|PROXY|TRUSTED_HOST)"
)


def bad_setting(place: object, problem: object) -> CannotRun:
    return CannotRun("settings", f"{place} cannot be used ({problem}): correct it, or remove it")


def index_variables() -> dict[str, str]:
    """Those that say where packages come from."""
    return {k: v for k, v in os.environ.items() if re.fullmatch(r"(UV|PIP)_\w*INDEX(_URL)?", k)}


def uv_variables() -> dict[str, str]:
    """The environment for uv, and for the source builds that it starts."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if _ACCESS_VARIABLES.fullmatch(name) or not name.startswith(_TOOL_VARIABLES)
    }
    kept |= {"UV_OFFLINE": "1"} if is_on(OFFLINE) else {}
    # Beside the environments, uv's cache can be hard-linked into them.
    return {"UV_CACHE_DIR": str(cache_folder() / "downloads" / "uv"), **kept}


def is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true", "t", "yes", "y", "on")


def is_offline() -> bool:
    return is_on(OFFLINE) or is_on("UV_OFFLINE") or bool(uv_settings().get("offline"))


def http_timeout() -> int:
    return _whole_number("UV_HTTP_TIMEOUT", 300) or 300


def http_retries() -> int:
    return _whole_number("UV_HTTP_RETRIES", 3)


def _whole_number(variable: str, default: int) -> int:
    if not (text := os.environ.get(variable) or str(default)).isdecimal():
        raise bad_setting(f"The variable {variable}", f"{text!r} is not a whole number")
    return int(text)


def uv_settings() -> dict[str, Any]:
    """What the user's uv.toml files say about access, merged as uv merges them."""
    merged: dict[str, Any] = {}
    for path, table in _uv_files():
        try:
            for key, value in [*table.get("pip", {}).items(), *table.items()]:
                if _UV_KEYS.fullmatch(key):
                    value = _portable(key, value, path.absolute().parent)
                    earlier = merged.setdefault(key, [] if isinstance(value, list) else value)
                    if isinstance(value, list):
                        earlier.extend(value)
        except (AttributeError, KeyError, TypeError) as error:
            raise bad_setting(path, "a setting for an index has the wrong form") from error
    return merged


def _portable(key: str, value: Any, folder: Path) -> Any:
    """A setting that means the same in a file of ours as it did in one in `folder`."""

    def absolute(place: str) -> str:
        return place if "://" in place else str(folder / place)

    if key == "index":
        return [
            {name: index[name] for name in filter(_INDEX_KEYS.fullmatch, index)}
            | {"url": absolute(index["url"])}
            for index in value
            if index.get("default") or not index.get("explicit")
        ]
    if key in ("extra-index-url", "find-links"):
        return [absolute(place) for place in value + []]  # noqa: RUF005 (a string must raise)
    return absolute(value) if key == "index-url" else value


def _uv_files() -> list[tuple[Path, dict[str, Any]]]:
    """Those that uv would read in the cache, the one that wins first."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [(Path(chosen), _read_toml(Path(chosen)))]
    if is_on("UV_NO_CONFIG"):
        return []
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "uv/uv.toml")
    shared = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    system = [*filter(os.path.isfile, (Path(folder, "uv/uv.toml") for folder in shared))][:1]
    found = [(path, _read_toml(path)) for path in filter(os.path.isfile, [user, *system])]
    for folder in (cache := cache_folder().absolute(), *cache.parents):
        if os.path.isfile(path := folder / "uv.toml"):  # noqa: PTH113 (it may be unreadable)
            return [(path, _read_toml(path)), *found]
        with suppress(CannotRun, KeyError, TypeError):  # uv passes over a broken one too
            return [(path := folder / "pyproject.toml", _read_toml(path)["tool"]["uv"]), *found]
    return found


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (BadInput, tomllib.TOMLDecodeError) as error:
        raise bad_setting(path, error) from error


def conda_mirror(channel: str) -> str | None:
    """The address that conda or mamba is configured to take `channel` from, if any."""
    settings = _conda_settings()
    for key, suffix in (("mirrored_channels", ""), ("custom_channels", f"/{channel}")):
        if isinstance(table := settings.get(key), dict) and (mirror := table.get(channel)):
            return _address(key, mirror[0] if isinstance(mirror, list) else mirror) + suffix
    alias = (
        os.environ.get("CONDA_CHANNEL_ALIAS")
        or os.environ.get("MAMBA_CHANNEL_ALIAS")
        or settings.get("channel_alias")
    )
    return f"{_address('channel_alias', alias)}/{channel}" if alias else None


def _address(key: str, value: object) -> str:
    if not isinstance(value, str) or not re.match(r"\w+://|[/~.]", value):
        raise bad_setting(f"conda's setting {key}", "it is neither a URL nor a path")
    return value.rstrip("/")


def _conda_settings() -> dict[str, object]:
    home = Path.home()
    places = [Path("/etc/conda/.condarc"), Path("/etc/conda/condarc")]
    if root := os.environ.get("CONDA_ROOT") or os.environ.get("CONDA_PREFIX"):
        places.append(Path(root, ".condarc"))
    places += [home / ".config/conda/.condarc", home / ".conda/.condarc", home / ".condarc"]
    places += [home / ".mambarc", Path(os.environ.get("CONDARC", ""))]
    settings: dict[str, object] = {}
    for path in filter(os.path.isfile, places):
        import yaml

        try:
            settings |= dict(yaml.safe_load(os.path.expandvars(read_text(path))) or {})
        except (BadInput, yaml.YAMLError, TypeError, ValueError) as error:
            raise bad_setting(path, "it is not a valid conda configuration") from error
    return settings


def configured_urls() -> list[str]:
    """Every address in the user's files. A broken file gives none, as it cannot be in use."""
    urls = []
    with suppress(CannotRun):
        urls += re.findall(r"\w+://[^\s'\"]+", repr(uv_settings()))
    with suppress(CannotRun):
        urls += re.findall(r"\w+://[^\s'\"]+", repr(_conda_settings()))
    return urls
