from rlharness.environments.clean import bound_downloads


def test_downloads_are_freed_only_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("RLHARNESS_CACHE", str(tmp_path))
    (file := tmp_path / "downloads/conda/python").parent.mkdir(parents=True)
    file.write_bytes(b"x" * 2**20)
    bound_downloads(2**21, ["jaxlib"])
    assert file.exists()
    bound_downloads(2**19, ["jaxlib"])
    assert not file.exists()
