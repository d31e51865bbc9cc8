"""What an address may show."""

import random
import string

import pytest

from rlharness.system import privacy
from rlharness.system.privacy import Scrubber, shared_addresses, without_credentials


@pytest.fixture(autouse=True)
def no_variables_in_use(monkeypatch):
    monkeypatch.setattr(privacy, "_filled_in", {})


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("me:pw@host/simple", "host/simple"),
        ("me:p/w#'x@host:80/simple", "host:80/simple"),
        ("me@corp.example:p@ss@host/simple", "host/simple"),
        ("host/k9x2/simple", "host/***/simple"),
        ("host/abc123/simple/h5py/", "host/***/simple/h5py/"),
        ("host/hunter2/alpha-1.0-py3-none-any.whl", "host/***/alpha-1.0-py3-none-any.whl"),
        ("host/qzkvbt/simple", "host/***/simple"),
        ("host/483920/simple", "host/***/simple"),
        ("host/s3cr3t", "host/***"),
        ("host/t/swordfish/team/simple", "host/t/***/team/simple"),
        ("host/eyJhbGci.eyJzdWIi.SflKxw/simple", "host/***/simple"),
        ("host/simple?k=letmein&page=2", "host/simple?k=***&page=2"),
        ("host/simple?token=abc", "host/simple"),
        ("host/simple?letmein", "host/simple?***"),
    ],
)
def test_a_secret_is_not_shown(address, shown):
    assert without_credentials(f"at https://{address} now") == f"at https://{shown} now"
    assert without_credentials(f"https://{shown}") == f"https://{shown}"


@pytest.mark.parametrize(
    "address",
    [
        "host/whl/nightly/rocm5.4.2/",
        "host/jax-releases/jax_cuda_releases.html",
        "host/whl/torch-2.0.0%2Bcu118.html",
        "host/api/v4/projects/1234/packages/pypi/simple",
        "host/artifactory/api/pypi/pypi-remote/simple",
        "host/repository/sandbox/project/python/simple",
        "host/vwxyzjn/cleanrl/archive/refs/tags/v1.0.0b2.zip",
        "github.com/Farama-Foundation/D4RL",
        "host/DLR-RM/stable-baselines3/issues/1785",
        "host/conda-forge/linux-64/repodata.json.zst",
        "__token__:${TOKEN}@host:${PORT}/${PLACE}/simple?key=${KEY}",
        "host:8080/@someone/post",
        "host:8080/repo.git@main",
    ],
)
def test_an_ordinary_address_is_shown_whole(address):
    url = f"https://{address}"
    assert (
        without_credentials(url) == shared_addresses([url], [url] * ("simple" in url))[url] == url
    )


@pytest.mark.parametrize(("length", "most_missed"), [(6, 20), (8, 8), (12, 0)])
def test_short_random_tokens_are_hidden(length, most_missed):
    """One that happens to spell something like a word is the only kind that can be missed."""
    rng = random.Random(0)
    for alphabet in (string.ascii_letters + string.digits, string.hexdigits[:16]):
        tokens = ["".join(rng.choices(alphabet, k=length)) for _ in range(1000)]
        missed = [x for x in tokens if x in without_credentials(f"https://host/{x}/simple")]
        assert len(missed) <= most_missed
        assert all(token.isalpha() for token in missed)


def test_each_token_of_a_shared_file_gets_a_variable_of_its_own():
    urls = ["https://me:pw@a.example:1/k9x2/simple?sig=7", "https://a.example/k9x2/p7q1/simple"]
    assert list(shared_addresses(urls).values()) == [
        "https://a.example:1/${TOKEN_A_EXAMPLE}/simple?sig=${TOKEN_A_EXAMPLE_2}",
        "https://a.example/${TOKEN_A_EXAMPLE}/${TOKEN_A_EXAMPLE_3}/simple",
    ]


def test_a_log_hides_short_secrets_and_keeps_its_words(monkeypatch):
    monkeypatch.setenv("PLACE", "private")
    urls = ["https://me:pw42@a.example/k9x2/simple", "https://b.example/${PLACE}/simple"]
    scrub = Scrubber({}, {"API_KEY": "ab12", "USE_AUTH": "true"}, urls)
    assert scrub("pw42 ab12 true lab12") == "*** *** true lab12"
    assert scrub("url: /k9x2/simple/ /private/simple/") == "url: /***/simple/ /***/simple/"
    assert scrub("https://b.example/private/x.whl is private") == (
        "https://b.example/${PLACE}/x.whl is private"
    )
