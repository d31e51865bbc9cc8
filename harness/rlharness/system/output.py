"""The folder that a run's results, logs and reports go to."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rlharness.model.errors import BadInput, CannotRun
from rlharness.system.cache import try_lock
from rlharness.system.files import replace_file

DEFAULT_OUT = Path("reports/local")


@contextmanager
def claim_output(out: Path) -> Iterator[None]:
    """Make the folder, and keep other runs out of it until the block ends."""
    prepare_output(out)
    with try_lock(out / ".lock") as free:
        if not free:
            raise BadInput(f"another run is writing to {out}: choose another folder with --out")
        yield


def prepare_output(out: Path) -> None:
    """Make the output folder. The default one is kept out of git."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        if out.is_relative_to(DEFAULT_OUT):
            replace_file(DEFAULT_OUT / ".gitignore", "*\n")
    except OSError as error:
        raise CannotRun(
            "read-only", f"cannot write to {out}: {error.strerror}; choose a folder with --out"
        ) from error
