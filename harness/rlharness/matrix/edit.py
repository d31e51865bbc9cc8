"""Setting the keys of one stack in a user's matrix.toml, and keeping all else, comments too."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array

from rlharness.matrix.entries import key_path
from rlharness.matrix.model import Matrix, Rulebook
from rlharness.matrix.read import read_matrix
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.package_lists import package_name
from rlharness.system.files import draft_beside


def with_stack(content: bytes, stack_id: str, keys: Mapping[str, Any]) -> bytes:
    """The content of a valid matrix, with these keys set in a stack. `None` removes a key.

    A stack that is not there is added at the end.
    """
    encoding = json.detect_encoding(content)
    try:
        # Bytes that are not UTF-8, as in a file from Windows, pass through unchanged.
        old = content.decode(encoding, "surrogateescape")
        new = _edited(re.sub(r"\r\n?", "\n", old).removesuffix("\n") + "\n", stack_id, keys)
        return new.replace("\n", "\r\n" if "\r\n" in old else "\n").encode(
            encoding, "surrogateescape"
        )
    except (UnicodeError, TOMLKitError, tomllib.TOMLDecodeError) as error:
        raise _cannot_edit(stack_id) from error


def preview(path: Path, content: bytes, rulebook: Rulebook) -> Matrix:
    """The matrix that `path` would be with this content."""
    draft = draft_beside(path)
    try:
        draft.write_bytes(content)
        return read_matrix(draft, rulebook)
    except BadInput as error:
        raise BadInput(
            f"{path.name} would not be valid, so it stays as it is: {error.__cause__ or error}"
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def _edited(text: str, stack_id: str, keys: Mapping[str, Any]) -> str:
    before = tomllib.loads(text)
    stacks = names.find("stacks", before) or "stacks"
    given = {key: value for key, value in keys.items() if value is not None}
    is_new = stack_id not in before.get(stacks, {})
    if is_new:
        table = "".join(f"{key} = {_text(value)}\n" for key, value in given.items())
        gap = "\n" * (not text.endswith("\n\n"))
        appended = f"{text}{gap}[{key_path(key_path('', stacks), stack_id)}]\n{table}"
        if _is_toml(appended):  # it is not if `stacks` is an inline table
            return appended
    document: Any = tomlkit.parse(text)
    if tomlkit.dumps(document) != text:  # it would gather tables that stand apart
        raise _cannot_edit(stack_id)
    if is_new:
        document[stacks][stack_id] = tomlkit.value(_text(given))
    else:
        for key, value in keys.items():
            _set(document[stacks][stack_id], key, value)
    edited = tomlkit.dumps(document)
    after = tomllib.loads(edited)
    for one in (before, after):
        one[stacks].pop(stack_id, None)
    if after != before:
        raise _cannot_edit(stack_id)
    return edited


def _set(table: Any, key: str, value: Any) -> None:
    key = names.find(key, table) or key
    if value is None:
        table.pop(key, None)
    elif table.get(key) == value:
        return
    elif isinstance(value, list) and isinstance(old := table.get(key), Array) and _is_noted(old):
        _update(old, value)
    else:
        table[key] = tomlkit.value(_text(value))


def _is_noted(array: Array) -> bool:
    return "#" in re.sub(r'"[^"\n]*"', "", array.as_string())


def _update(array: Array, entries: list[str]) -> None:
    """Change a list in place, so that the comment beside a package stays beside it."""
    wanted = {package_name(entry): entry for entry in entries}
    for place in reversed(range(len(array))):
        if (entry := wanted.pop(package_name(array[place]), None)) is None:
            del array[place]
        elif entry != array[place]:
            array[place] = tomlkit.value(_text(entry))
    for entry in entries:
        if entry not in array:
            array.append(tomlkit.value(_text(entry)))


def _text(value: Any) -> str:
    """TOML in plain ASCII, which reads the same in any of a matrix's encodings."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_text(one)}" for key, one in value.items()) + " }"
    text = json.dumps(value, ensure_ascii=False)
    if isinstance(value, list) and (len(value) > 3 or len(text) > 80):
        return "[\n" + "".join(f"    {_text(one)},\n" for one in value) + "]"
    return re.sub(r"[^ -~]", lambda letter: f"\\U{ord(letter[0]):08x}", text)


def _is_toml(text: str) -> bool:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return False
    return True


def _cannot_edit(stack_id: str) -> BadInput:
    return BadInput(
        f"{key_path('stacks', stack_id)} cannot be written without changing other parts of the "
        "matrix: remove that stack from the file yourself, or save the file as UTF-8"
    )
