"""The readers of log files. The real writers made the samples, in tests/in_stack/log_writers.py."""

import gzip
import random
import tracemalloc
from pathlib import Path

import pytest

from rlharness.logs.metrics.points import LogFile, Unreadable, Wanted, reader_of
from rlharness.logs.metrics.series import read_series
from rlharness.model.stacks import Source

SERIES = [(100 * (n + 1), 1.5 * n) for n in range(10)]
TAG = Source(tensorboard="charts/return")
SAMPLES = {
    "pytorch.tfevents": TAG,
    "pytorch-tensors.tfevents": TAG,
    "tensorboardx.tfevents": TAG,
    "tensorflow.tfevents": TAG,
    "wandb-0.13.wandb.gz": Source(wandb="charts/return"),
    "wandb-0.32.wandb.gz": Source(wandb="charts.return"),
    "sb3.csv": Source(csv="*", column="rollout/ep_rew_mean"),
    "sb3-monitor.csv": Source(csv="*", column="r"),
    "rllib.csv": Source(csv="*", column="env_runners/episode_return_mean"),
    "acme.csv": Source(csv="*", column="episode_return"),
    "sb3.jsonl": Source(jsonl="*", key="rollout/ep_rew_mean"),
    "rllib.jsonl": Source(jsonl="*", key="env_runners/episode_return_mean"),
}
COLUMN, KEY = Source(csv="*", column="return"), Source(jsonl="*", key="return")


def sample(name):
    data = (Path(__file__).with_name("samples") / name).read_bytes()
    return gzip.decompress(data) if name.endswith(".gz") else data


@pytest.fixture
def read(tmp_path):
    def read(source, files, last=1, **options):
        logs = {}
        for number, (name, data) in enumerate(
            (files if isinstance(files, dict) else {"log": files}).items()
        ):
            (path := tmp_path / str(number)).write_bytes(
                data.encode() if isinstance(data, str) else data
            )
            logs[name] = LogFile(path, **options)
        return read_series(source, logs, last)

    return read


@pytest.mark.parametrize("name", SAMPLES)
def test_each_writers_file_gives_its_values_at_its_steps(read, name):
    series = read(SAMPLES[name], sample(name), last=2)
    assert (series.curve, series.last, series.has_steps) == (SERIES, [12, 13.5], True)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_that_is_cut_anywhere_gives_only_whole_values(tmp_path, name):
    source, data, path, counts = SAMPLES[name], sample(name), tmp_path / "log", set()
    values = [value for _, value in SERIES]

    def read(**options):
        points = reader_of(source.kind).points(LogFile(path, **options), Wanted(source.name))
        return [point.value for point in points if point.value == point.value]

    for cut in random.Random(0).choices(range(len(data)), k=40):
        path.write_bytes(data[:cut])
        found = read(is_finished=False)
        assert found == values[: len(found)]
        counts.add(len(found))
        if name != "rllib.csv":  # a line of it may begin inside a cell
            path.write_bytes(data)
            later = read(start=cut)
            assert later == values[len(values) - len(later) :]
            assert len(found) + len(later) in (9, 10)
    assert len(counts) > 1


@pytest.mark.parametrize(
    ("source", "name", "listed"),
    [
        (Source(tensorboard="return"), "tensorflow.tfevents", "charts/return, charts/return_std$"),
        (Source(wandb="reward"), "wandb-0.32.wandb.gz", "keys are .*charts/return"),
        (COLUMN, "sb3-monitor.csv", "no column 'return' in log; the columns are r, l, t$"),
        (KEY, "sb3.jsonl", "keys are .*rollout/ep_rew_mean"),
    ],
)
def test_an_absent_name_lists_those_present(read, source, name, listed):
    with pytest.raises(Unreadable, match=listed):
        read(source, sample(name))


@pytest.mark.parametrize("name", ["pytorch.tfevents", "wandb-0.32.wandb.gz"])
def test_damage_before_the_end_is_named(read, name):
    data = bytearray(sample(name))
    data[len(data) // 2] ^= 1
    with pytest.raises(Unreadable, match=r"log: it is damaged at byte \d"):
        read(SAMPLES[name], data)


@pytest.mark.parametrize(
    "data",
    [
        "step,return\r\n1,2.5\r\n\r\n,\r\n3,4",
        "\ufeffGlobal Step;Return\n1;2,5\n3;4\n",
        'sep=;\nreturn\n\n"step";"return";\n1;2.5;\n3;4;\n',
        "My run, seed 1\nstep\treturn\n1\t2,5\n# paused\nstep\treturn\n3\t4\n".encode("utf-16"),
        "# step, return\r1.0e+00, tensor(2.5)\r2, None\r3, 4\r",
        'step,return,note\n1,"2,5",a\n3,4,b\n5,6',
    ],
)
def test_a_table_as_people_save_it(read, data):
    assert read(COLUMN, data).curve == [(1, 2.5), (3, 4)]


@pytest.mark.parametrize(
    ("source", "data", "cause"),
    [
        (COLUMN, 'step,return\n1,"1,234"\n', "line 2: the comma in '1,234' may mark thousands"),
        (COLUMN, "step,return\n1,2,5\n", "line 2: it has 3 cells"),
        (COLUMN, "step,return\n1,2\n2,high\n", "line 3: 'high' is not one plain number"),
        (COLUMN, "step;return\n1;1.234\n2;9,5\n", "line 3: .* so '1.234' may hold thousands"),
        (KEY, '{"return": 1}\n{"return": 2,}\n', "line 2 is not one JSON object"),
        (KEY, '[\n{"return": 1}\n]', "one JSON array"),
        (COLUMN, "return,return\n1,2\n", "two columns"),
        (COLUMN, "step,return\n", "no number under 'return'"),
        (Source(csv="*", column="return", step="n"), "a,return\n1,2\n", "no 'n' to count steps"),
        (KEY, '{"return": 1\n{"return": 2}\n', "line 1 is not one JSON object"),
        (KEY, '{"return": [1, 2]}\n', r"line 1: '\[1, 2\]' is not one plain number"),
        (TAG, "This is some other file.", "no TensorBoard event file"),
    ],
)
def test_what_is_ambiguous_names_its_cause(read, source, data, cause):
    with pytest.raises(Unreadable, match=cause):
        read(source, data)


def test_files_are_joined_only_if_they_are_of_one_run(read):
    first, second = "step,return\n1,5\n2,6\n", "step,return\n3,7\n"
    assert read(COLUMN, {"b": first, "a": second}, last=2).last == [6, 7]
    with pytest.raises(Unreadable, match="both eval and train have 'return' for the same steps"):
        read(COLUMN, {"train": first, "eval": first})
    with pytest.raises(Unreadable, match="give a glob as `files`"):
        read(TAG, dict.fromkeys(["a/log", "b/log"], sample("pytorch.tfevents")))
    monitors = {"0": "r,l,t\n1,10,9\n3,30,9\n", "1": "r,l,t\n2,20,0\n"}
    assert read(SAMPLES["sb3-monitor.csv"], monitors).curve == [(10, 1), (20, 2), (40, 3)]


def test_a_log_without_steps_counts_its_readings(read):
    series = read(KEY, '{"return": 4}\n{"other": 1}\n{"return": 5}\n')
    assert (series.curve, series.has_steps) == ([(0, 4), (1, 5)], False)


def test_memory_does_not_grow_with_the_log(read, monkeypatch):
    monkeypatch.setattr("rlharness.logs.metrics.series.MOST_POINTS", 100)
    rows = b"step,return\n" + b"".join(b"%d,%d\n" % (n, n % 7) for n in range(10_000))
    edited = read(COLUMN, rows.replace(b"\n5001,3\n", b"\n5001,4\n"))
    tracemalloc.start()
    series = read(COLUMN, rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (peak < 400_000, series.curve[-1]) == (True, (9999, 3))
    assert (edited.curve == series.curve, edited.digest == series.digest) == (True, False)
