"""Printing a fingerprint: one line of JSON for each subject, which the harness reads back."""

import json
from typing import Any, Callable, Dict, Optional

Values = Dict[str, Any]  # by aspect, such as "reward": a number, a text, or lists of them


def record(subject: str, measure: Callable[[], Values], switch: Optional[str] = None) -> None:
    """Print what `measure` returns, or its error. `switch` names a setting that it has turned."""
    line: Values = {"subject": subject, "switch": switch}
    try:
        line["values"] = measure()
    except Exception as error:  # the other subjects may still work
        line["error"] = f"{type(error).__name__}: {error}"
    print("\nfingerprint", json.dumps(line, default=lambda array: array.tolist()), flush=True)
