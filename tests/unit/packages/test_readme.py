import random

import pytest

from rlharness.packages.project.find import versions_in_readme


def versions(folder, text, encoding="utf-8"):
    (folder / "Readme.rst").write_bytes(text.encode(encoding))
    return list(map(str, versions_in_readme(folder)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$ pip install gym Keras==2.1.6\r\nx==1", ["keras==2.1.6"]),
        ("Run `pip3 install 'jax[cuda]>=0.4'` and set x==1.", ["jax[cuda]>=0.4"]),
        ("pip install torch==1.5+cu101 -f https://example.org/?a==1", ["torch==1.5+cu101"]),
        ("Then pip install gym==0.21. # or gym==0.26", ["gym==0.21"]),
        ("pip install -e . && train seed==1", []),
        ("pip install gym==1,x gym==VERSION", []),
    ],
)
def test_only_versions_on_an_install_line_count(tmp_path, text, expected, encoding):
    assert versions(tmp_path, text, encoding) == expected


def test_any_text_gives_only_requirements_with_versions(tmp_path):
    rng = random.Random(0)
    pieces = ["pip install ", "gym", "==", "<", "1", ".", "*", "+", "[", "]", " ", ",", "\n", "'"]
    for _ in range(200):
        versions(tmp_path, "pip install gym" + "".join(rng.choices(pieces, k=6)))
        assert all(one.specifier for one in versions_in_readme(tmp_path))
