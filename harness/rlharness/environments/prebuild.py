"""`python -m rlharness.environments.prebuild LOCK...` fills an image's cache.

It imports the installer alone, so that no other change of code makes an image install again.
"""

import subprocess
import sys
from pathlib import Path

from rlharness.environments.cached import cached_environment
from rlharness.environments.clean import keep_environment
from rlharness.registries.sources import Sources
from rlharness.system.stored import read_lock


def prebuild(path: Path) -> None:
    lock = read_lock(path)
    keep_environment(lock, path.absolute().parents[1])
    with cached_environment(
        lock, Sources(path.absolute().parents[1], lock.find_links, lock.indexes)
    ) as built:
        # A container forgets the bytecode that it writes. Some packages ship files that do not
        # compile, so the exit code says nothing.
        library = lock.site_packages(built.prefix).parent
        compile_all = [str(built.executable), "-m", "compileall", "-qq", "-j0", str(library)]
        subprocess.run(compile_all, check=False, stderr=subprocess.DEVNULL)
    print(f"built {lock.stack} for {lock.device}")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        prebuild(Path(argument))
