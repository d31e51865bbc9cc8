"""The reading of what people type into the version filter, checked against pip's own rules."""

import random

import pytest
from packaging.specifiers import SpecifierSet

from rlharness.reports.versions import NICKNAMES
from support import ROOT

WEB = ROOT / "harness/rlharness/reports/web"
SOURCE = "\n".join((WEB / name).read_text("utf-8") for name in ("versions.js", "query.js"))
NAMES = ["Ape-X", "MoG-MPO", "Plain JAX", "Acme (JAX)"]
PACKAGES = ["jax", "jaxlib", "python", "ray", "dm-haiku", "stable-baselines3", "box2d"]


@pytest.fixture
def read(page):
    """For each text: how it was read or why not, and which versions fit its first term."""
    script = f"""(() => {{
      {SOURCE}
      const known = {{
        packages: new Set($[2]), stacks: new Set(["3.10-jax0.4.3"]),
        names: new Map($[4].map((name) => [squashed(name), name])),
        smokes: new Set(["rllib/apex"]), nicknames: new Map(Object.entries($[3])),
      }};
      return $[0].map((text) => {{
        try {{
          const groups = readQuery(text, known);
          const fits = (version) => fitsTerm(groups[0][0], "jax", version);
          return {{ read: describeQuery(groups), fitting: $[1].filter(fits) }};
        }} catch (error) {{
          if (error instanceof NotUnderstood) return {{ fault: error.message }};
          throw error;
        }}
      }});
    }})()"""
    page.open("about:blank")
    return lambda texts, versions=(): page.run(script, texts, versions, PACKAGES, NICKNAMES, NAMES)


def test_what_people_type(read):
    cases = {
        "jax 0.4.x": "jax 0.4.x",
        "JAX==0.4.*": "jax 0.4.x",
        "jax: v0.4.13": "jax 0.4.13",
        "jax~=0.4.0": "jax ~=0.4.0",
        "jax 0.4 python 3.10": "jax 0.4.x; python 3.10.x",
        "jax0.4 3.10": "jax 0.4.x; python 3.10.x",
        "py3.10+ and jax-0.4.3": "py >=3.10.x; jax 0.4.3",
        "pip install 'ray[rllib, tune]>=2.4,<2.9'": "ray >=2.4 and <2.9",
        "jax ≥ 0.4 < 0.5": "jax >=0.4 and <0.5",
        "3.10-jax0.4.3": "the stack 3.10-jax0.4.3",
        "stable-baselines3 box2d2.3": "stable-baselines3; box2d 2.3.x",
        "haiku, jax 0.4 or 0.6": "haiku; jax 0.4.x or jax 0.6.x",
        "tensorflow-probability>=0.17 or jax<0.4": "tensorflow-probability >=0.17 or jax <0.4",
        "Ape-X ray 2.2.0": "Ape-X; ray 2.2.0",
        "mog-mpo on plain  jax": "MoG-MPO; Plain JAX",
        "Plain JAX 0.4.13": "Plain JAX; jax 0.4.13",
        "Plain JAX 3.10-jax0.4.3": "Plain JAX; the stack 3.10-jax0.4.3",
        "apex, Acme (JAX)": "Ape-X; Acme (JAX)",
        "jax==0.4.3  # pinned, see ray>=2": "jax 0.4.3",
        "jax ; python_version < '3.11' and (os_name != 'nt' or 'a' in x), ray": "jax; ray",
        'jax<0.5; python_version<"3.10", jax>=0.6; python_version>="3.10"': "jax <0.5 or jax >=0.6",
        "jax 0.4; python 3.10": "jax 0.4.x; python 3.10.x",
        "jax==0.4.3 \\ --hash=sha256:0a1b": "jax 0.4.3",
        "- jax=0.4.3=pyhd8ed1ab_0": "jax 0.4.3",
        "pip install -U jax @ git+https://example.org/jax@v1": "jax",
        "# only a comment": "it names no package",
        "jax>=": ">= needs a version after it",
        "jax>=new": "“new” is not a version",
        "0.4": "0.4 needs a package's name before it",
        "jax 0.4 0.5": "0.5 needs a package's name before it",
        "or jax": "“or” needs something on each side",
        "-r requirements.txt": "“-r” is neither a name nor a version",
        "(,)": "it names no package",
    }
    answers = (answer.get("read") or answer["fault"] for answer in read(list(cases)))
    assert dict(zip(cases, answers, strict=True)) == cases


def test_any_specifier_keeps_the_versions_that_pip_would(read):
    rng = random.Random(0)

    def release(least=1):
        return ".".join(map(str, rng.choices([0, 1, 2, 10], k=rng.randint(least, 3))))

    def bound():
        operator = rng.choice(["==", "!=", ">=", "<=", ">", "<", "~="])
        return operator, release(2) + ".*" * (operator in ("==", "!="))

    suffixes = ["", "", "", "rc1", "a2", ".post1", ".dev3", "+cpu"]
    versions = [release() + rng.choice(suffixes) for _ in range(80)]
    specifiers = [[bound() for _ in range(rng.randint(1, 2))] for _ in range(300)]
    texts = [
        "jax" + rng.choice([",", " ", ", "]).join(rng.choice(["", " "]).join(x) for x in bounds)
        for bounds in specifiers
    ]
    for text, bounds, answer in zip(texts, specifiers, read(texts, versions), strict=True):
        wanted = SpecifierSet(",".join(map("".join, bounds)))
        assert answer["fitting"] == [x for x in versions if wanted.contains(x, True)], text


def test_any_text_is_either_read_or_said_not_to_be_understood(read):
    pieces = [*"<>=!~^[](),;:@*.-+# \\'é\0", "jax", "or", "0.4", "3.10", "x", "__proto__", "rllib"]
    pieces += ["plain jax", "; a<'1'"]
    rng = random.Random(0)
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 7))) for _ in range(2000)]
    for text, answer in zip(texts, read(texts), strict=True):
        assert answer.get("read") or answer.get("fault") or not text.strip(), text
