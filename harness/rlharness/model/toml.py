"""Writing TOML as locks hold it: one table to a line, and the same bytes in every release."""

import json
from typing import Any


def is_rows(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def toml_value(value: Any, indent: str = "") -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{k} = {toml_value(v, indent)}" for k, v in value.items()) + " }"
    if is_rows(value):
        rows = "".join(f"{indent}  {toml_value(row, indent + '  ')},\n" for row in value)
        return f"[\n{rows}{indent}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
