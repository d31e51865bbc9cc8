import random

import pytest

from rlharness.logs.lines import LINE_LIMIT
from rlharness.logs.tracebacks import read_log, root_cause

ERROR = "AttributeError: module 'jax' has no attribute 'linear_util'"
DOT = "/v/site-packages/haiku/_src/dot.py"
PLAIN = f"""Traceback (most recent call last):
  File "train.py", line 1, in <module>
    import haiku
  File "{DOT}", line 163, in <module>
    @jax.linear_util.transformation
     ^^^^^^^^^^^^^^^
{ERROR}
"""


def prefixed(prefix, text=PLAIN):
    return "".join(f"{prefix}{line}\n" for line in text.splitlines())


SPELLINGS = {
    "plain": PLAIN,
    "ray": prefixed("\x1b[2m\x1b[36m(ApexDQN pid=230)\x1b[0m "),
    "ray, escapes lost": prefixed("[2m[36m(pid=230, ip=10.0.0.1)[0m "),
    "launchpad": prefixed("\x1b[1;32m[actor/0] "),
    "quoted": prefixed("> "),
    "actions": prefixed("2024-03-01T10:00:00.1234567Z "),
    "docker": prefixed("#12 3.456 "),
    "indented": prefixed("      "),
    "flattened": " ".join(line.strip() for line in PLAIN.splitlines() if "^" not in line),
    "windows": PLAIN.replace(DOT, DOT.replace("/", "\\")),
    "in an issue": f"Hello! I get this:\n```\n{PLAIN}```\nAny ideas? It said Error before.",
    "ipython 8": f"""AttributeError                Traceback (most recent call last)
Cell In[1], line 1
----> 1 import haiku

File {DOT}:163
    162 Other = 1
--> 163 @jax.linear_util.transformation
    164 def to_graph(): ...

{ERROR}""",
    "colab": f"""AttributeError                Traceback (most recent call last)
[<ipython-input-3-08ed>](https://localhost:8080/#) in <cell line: 1>()
----> 1 import haiku

2 frames
[{DOT}](https://localhost:8080/#) in <module>
--> 163 @jax.linear_util.transformation

{ERROR}""",
    "pytest": f"""train.py:1: in <module>
    import haiku
{DOT}:163: in <module>
    @jax.linear_util.transformation
E   {ERROR}""",
    "rich": f"""╭─── Traceback (most recent call last) ───╮
│ train.py:1 in <module>                  │
│ ❱ 1 import haiku                        │
│ {DOT}:163 in <module> │
│ ❱ 163 @jax.linear_util.transformation   │
╰─────────────────────────────────────────╯
{ERROR}""",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_failure(spelling):
    cause = root_cause(SPELLINGS[spelling])
    assert cause.line == ERROR
    assert len(cause.frames) == 2
    assert cause.frames[-1].path == DOT


@pytest.mark.parametrize("spelling", sorted(set(SPELLINGS) - {"flattened"}))
def test_the_failing_line_of_source_is_kept(spelling):
    assert root_cause(SPELLINGS[spelling]).frames[-1].source == "@jax.linear_util.transformation"


def test_the_root_of_a_chain_is_its_first_error(traceback):
    log = PLAIN + "\nDuring handling of the above exception, another exception occurred:\n\n"
    assert root_cause(log + traceback("RuntimeError: a worker died", "./a.py")).line == ERROR


def test_a_key_error_that_was_being_handled_is_not_the_cause(traceback):
    log = traceback("KeyError: 3", "./cache.py")
    log += "\nDuring handling of the above exception, another exception occurred:\n\n"
    assert root_cause(log + PLAIN).line == ERROR


def test_noise_that_was_survived_is_not_the_cause(traceback):
    noise = "AttributeError: 'MessageFactory' object has no attribute 'GetPrototype'\n"
    noise += "Exception ignored in: <function f>\n" + traceback("TypeError: late", "./a.py")
    assert root_cause(noise + PLAIN).line == ERROR


def test_a_message_on_the_next_line_is_found(traceback):
    log = traceback("ImportError: \nAttempted to load a library", "reverb/pybind.py")
    assert root_cause(log).line == "ImportError: Attempted to load a library"


def test_a_repeated_error_counts_once():
    assert len(read_log(PLAIN * 50).failures) == 1


@pytest.mark.parametrize("log", ["", "step 1\nDeprecationWarning: old\n", "Error: no type\n"])
def test_a_log_with_no_error_has_no_cause(log):
    assert root_cause(log) is None


@pytest.mark.parametrize("seed", range(20))
def test_interleaved_processes_are_told_apart(seed, traceback):
    other = traceback("ValueError: other", "./a.py:f:x = 1", "./b.py:g:y = 2")
    queues = [prefixed("(A pid=1) ").splitlines(), prefixed("[learner/0] ", other).splitlines()]
    turns = [number for number, queue in enumerate(queues) for _ in queue]
    random.Random(seed).shuffle(turns)
    mixed = "\n".join(queues[turn].pop(0) for turn in turns)
    assert set(read_log(mixed).failures) == {root_cause(PLAIN), root_cause(other)}


@pytest.mark.parametrize("filler", ["x", "a b ", "[", 'File "', "> ", "1;"])
def test_no_pattern_is_given_an_endless_line(filler):
    log = read_log(filler * 50_000 + "\n" + PLAIN)
    assert max(map(len, log.text.splitlines())) <= LINE_LIMIT
    assert log.failures[0].line == ERROR
