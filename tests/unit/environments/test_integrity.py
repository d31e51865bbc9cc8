import os

from rlharness.environments.integrity import _is_whole


def test_a_build_does_not_make_the_one_beside_it_look_edited(tmp_path):
    """Both link to one METADATA, and each writes its own INSTALLER."""
    for name, written in {"METADATA": 100, "module.py": 101, "INSTALLER": 200}.items():
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (written, written))
    for name in ("METADATA", "module.py"):
        os.link(tmp_path / name, tmp_path / f"{name}-beside")
    digests = {str(tmp_path / name): "sha256=unread" for name in ("module.py", "INSTALLER")}
    assert _is_whole(tmp_path / "METADATA", digests, begun=50)
    assert (tmp_path / "METADATA-beside").stat().st_mtime == 101
