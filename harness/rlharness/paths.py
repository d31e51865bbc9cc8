"""Where the bundled data and the cache are."""

import os
from pathlib import Path


def bundled_folder() -> Path:
    """The folder of the matrix, locks and smokes that ship: in the wheel, or the checkout."""
    package = Path(__file__).resolve().parent
    return package / "bundled" if (package / "bundled").is_dir() else package.parents[1]


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    chosen = os.environ.get("RLHARNESS_CACHE")
    return (Path(chosen).expanduser() if chosen else user_cache_path("rlharness")).resolve()
