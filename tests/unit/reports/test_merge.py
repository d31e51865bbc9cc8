import os
import random
from datetime import datetime

import pytest

from rlharness.model.numbers import DETERMINISTIC_XLA
from rlharness.model.results import Hardware, Numerics, Shard
from rlharness.reports.merge import merge, write_merged
from rlharness.system.stored import read_results
from sample_results import EXTERNAL, FAILED, FROZEN, NOT_RUN, report_of, run, saved, seed_table


def shard(folder, index, count, *runs):
    return saved(folder, *runs, shard=Shard(index=index, count=count))


def missing(*paths):
    return [(s.index, s.count) for s in merge(paths).missing]


def with_log(folder, text, log="logs/cell.log", **fields):
    saved(folder, run(log=log, **fields))
    (folder / log).parent.mkdir(exist_ok=True)
    (folder / log).write_text(text)
    return folder


def logs_after_merging(out, *paths):
    write_merged(merge(paths), out)
    cells = read_results(out / "results.json").cells
    return [cell.log and (out / cell.log).read_text() for cell in cells]


def test_the_later_run_wins_in_any_order_however_its_time_is_written(tmp_path):
    times = [None, "2026-12-01T11:00", "2026-12-01T13:30+02:00", "2026-12-01T12:00Z"]
    folders = [
        saved(tmp_path / str(n), run(updates=n, finished=time and datetime.fromisoformat(time)))
        for n, time in enumerate(times)
    ]
    for count in (2, 3, 4):
        for order in (folders[:count], folders[:count][::-1]):
            assert [cell.updates for cell in merge(order).results.cells] == [count - 1]


@pytest.mark.parametrize("seed", range(10))
def test_any_split_into_shards_merges_to_the_whole_run(tmp_path, seed):
    rng = random.Random(seed)
    variants = [{}, {"seed": 1, **FAILED}, FROZEN]
    whole = [run(f"3.12-jax0.{n}", **fields) for n in range(4) for fields in variants]
    count = rng.randint(2, 9)
    homes = [rng.randrange(count) for _ in whole]
    parts = [[r for r, home in zip(whole, homes, strict=True) if home == i] for i in range(count)]
    folders = [shard(tmp_path / str(i), i + 1, count, *part) for i, part in enumerate(parts)]
    merged = merge([tmp_path]).results
    assert merged.cells == sorted(whole, key=lambda cell: cell.key)
    assert merged.missing_shards == []
    lost = rng.randrange(count)
    assert missing(*folders[:lost], *folders[lost + 1 :]) == [(lost + 1, count)]


def test_one_devices_shard_does_not_stand_in_for_anothers(tmp_path):
    shard(tmp_path / "a", 1, 2, run())
    shard(tmp_path / "b", 2, 2, run("3.12-jax0.9"))
    shard(tmp_path / "c", 1, 2, run(device="cuda"))
    assert missing(tmp_path) == [(2, 2)]


def test_merged_results_remember_a_missing_shard_until_it_comes(tmp_path):
    write_merged(merge([shard(tmp_path / "1", 1, 3, run())]), out := tmp_path / "out")
    assert missing(out) == [(2, 3), (3, 3)]
    assert missing(out, shard(tmp_path / "3", 3, 3, run(seed=1))) == [(2, 3)]
    assert missing(out, tmp_path / "3", shard(tmp_path / "2", 2, 3)) == []


def merged(folder, *parts):
    """Each part is a run or a seed table, saved by itself."""
    for number, part in enumerate(parts):
        runs, tables = ([], [part]) if hasattr(part, "controls") else ([part], [])
        saved(folder / str(number), *runs, seed_tables=tables)
    return merge([folder / str(number) for number in range(len(parts))])


@pytest.mark.parametrize("seed", range(10))
def test_any_split_of_a_seed_table_merges_to_the_whole(tmp_path, seed):
    rng, whole = random.Random(seed), seed_table(30, 2, fingerprint="a")
    parts = [seed_table(0, day=rng.randint(1, 9), fingerprint="a") for _ in range(3)]
    for kind in ("seeds", "controls"):
        for one in getattr(whole, kind):
            for part in rng.sample(parts, rng.randint(1, 2)):
                getattr(part, kind).append(one)
    for part in parts:
        part.digests = {one.seed: f"{one.seed}" for one in part.seeds}
    found = merged(tmp_path, *parts)
    (table,) = found.seed_tables
    assert len(table.digests) == 30
    assert (table.seeds, table.controls, found.left_out) == (whole.seeds, whole.controls, [])


def test_a_second_try_of_a_seed_does_not_raise_a_pass_rate(tmp_path):
    first, second = (seed_table(day=day, fingerprint="a") for day in (1, 2))
    second.seeds[7].outcome = "pass"
    found = merged(tmp_path, first, second)
    assert found.seed_tables[0].seeds == first.seeds
    assert [line.partition("), ")[2] for line in found.left_out] == [
        "seed 7: pass, replaced by the fail of another seed table"
    ]


def test_seed_tables_of_other_or_unknown_code_are_never_pooled(tmp_path):
    found = merged(tmp_path, seed_table(9, fingerprint="a"), seed_table(5, day=2, fingerprint="b"))
    assert [len(table.seeds) for table in found.seed_tables] == [5]
    assert "a table of 9 seeds, replaced by a later one" in found.left_out[0]
    found = merged(tmp_path, seed_table(9), seed_table(9), seed_table(5, day=2))
    assert ([len(table.seeds) for table in found.seed_tables], found.left_out) == ([9, 5], [])


def test_what_gives_way_is_named_unless_it_is_a_copy_or_was_not_run(tmp_path):
    assert merged(tmp_path, run(**NOT_RUN), run(minute=1), run(minute=1, log="a")).left_out == []
    (line,) = merged(tmp_path, run(), run(minute=1), run(minute=2)).left_out
    assert line.startswith("2 runs that a later one repeats")
    cards = [
        run(minute=n, hardware=Hardware(gpu=gpu), lock_sha256=gpu) for n, gpu in enumerate("AB")
    ]
    (line,) = merged(tmp_path, *cards).left_out
    assert line.endswith("seed 0: pass, replaced by a later pass on another lock (A → B)")


def test_runs_under_python_replace_only_those_of_their_own_environment(tmp_path):
    def on(jax, gpu="H100", flags="", **fields):
        used = {"hardware": Hardware(gpu=gpu), "numerics": Numerics(settings={"XLA_FLAGS": flags})}
        return run(device="cuda", **EXTERNAL | used | {"packages": {"jax": jax}} | fields)

    runs = [on("1", **FAILED), on("1", minute=1), on("1", flags=DETERMINISTIC_XLA)]
    runs += [on("2"), on("2", "A100"), on("2", **FROZEN), on("", **NOT_RUN)]
    found = merged(tmp_path, *runs)
    cells = report_of(*found.results.cells).cells
    assert sorted((cell.card, cell.packages["jax"], len(cell.runs)) for cell in cells) == [
        ("A100", "2", 1),
        ("H100", "1", 1),
        ("H100", "2", 2),
        ("H100, deterministic", "1", 1),
    ]
    assert {"external-jax1", "external-jax1-deterministic"} < {cell.stack for cell in cells}
    assert len(found.left_out) == 1


def test_logs_of_one_name_stay_apart(tmp_path):
    folders = [with_log(tmp_path / str(seed), f"seed {seed}", seed=seed) for seed in range(3)]
    assert logs_after_merging(tmp_path / "out", *folders) == ["seed 0", "seed 1", "seed 2"]
    assert read_results(tmp_path / "out/results.json").cells[0].log == "logs/cell.log"


def test_merging_into_one_of_the_inputs_keeps_its_logs(tmp_path):
    theirs, ours = with_log(tmp_path / "a", "theirs"), with_log(tmp_path / "b", "ours", seed=1)
    for _ in range(2):
        assert logs_after_merging(ours, theirs, ours) == ["theirs", "ours"]
    assert len(list((ours / "logs").iterdir())) == 2


@pytest.mark.parametrize("name", ["index.html", ".profile", "logs/page.html", "./sub/a b.txt"])
def test_a_copied_log_is_never_anything_but_a_log(tmp_path, name):
    assert logs_after_merging(tmp_path / "out", with_log(tmp_path / "a", "text", name)) == ["text"]
    assert [path.suffix for path in (tmp_path / "out/logs").iterdir()] == [".log"]


@pytest.mark.parametrize(
    "log",
    [
        "../private",
        "{tmp}/private",
        "link",
        "up/private",
        "loop",
        "pipe",
        ".",
        "gone",
        "a\0",
        "a" * 999,
    ],
    ids=lambda log: ascii(log[:14]),
)
def test_only_a_plain_file_inside_the_results_folder_is_copied(tmp_path, log):
    (tmp_path / "private").write_text("private")
    folder = saved(tmp_path / "run", run(log=log.format(tmp=tmp_path)))
    (folder / "link").symlink_to(tmp_path / "private")
    (folder / "up").symlink_to(tmp_path)
    (folder / "loop").symlink_to(folder / "loop")
    os.mkfifo(folder / "pipe")
    assert logs_after_merging(tmp_path / "out", folder) == [None]
    assert not (tmp_path / "out/logs").exists()
