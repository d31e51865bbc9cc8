"""Environments that stand on one interpreter, for the tests of what happens inside them.

A whole environment links, hashes and frees the interpreter's 6,000 files, which takes four times as
long as all the rest of a tiny stack. Here it points to the interpreter that locks, as a virtual
environment does. Its packages are installed, patched and sealed as always.
"""

from contextlib import contextmanager

from rlharness.registries.conda import link


@contextmanager
def installing(packages, prefix, progress, *, copy=False):
    """In place of `conda.installing`."""
    if any(package.python_package for package in packages):
        with link.installing(packages, prefix, progress, copy=copy):
            yield
        return
    base = link.shared_prefix(packages, progress)
    (pip,) = {path.resolve() for path in base.glob("lib/python3.*/ensurepip")}
    (library := prefix / pip.parent.relative_to(base)).mkdir(parents=True, exist_ok=True)
    (library / "site-packages").mkdir()
    (library / pip.name).symlink_to(pip)
    (prefix / "bin").mkdir()
    for name in ("python", "python3"):
        (prefix / "bin" / name).symlink_to(base / "bin/python")
    (prefix / "pyvenv.cfg").write_text(f"home = {base / 'bin'}\n")
    yield
