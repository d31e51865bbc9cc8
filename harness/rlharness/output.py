"""The folder that a run's results, logs and reports go to."""

from pathlib import Path

from rlharness.errors import CannotRun
from rlharness.files import replace_file

DEFAULT_OUT = Path("reports/local")


def prepare_output(out: Path) -> None:
    """The default one is kept out of git."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        if out.is_relative_to(DEFAULT_OUT):
            replace_file(DEFAULT_OUT / ".gitignore", "*\n")
    except OSError as error:
        raise CannotRun(
            "read-only", f"cannot write to {out}: {error.strerror}; choose a folder with --out"
        ) from error
