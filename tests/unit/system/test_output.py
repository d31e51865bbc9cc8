import random
import shutil

import pytest

from rlharness.model.errors import BadInput
from rlharness.system.files import create_file
from rlharness.system.output import (
    BOOKKEEPING,
    KEPT,
    REPORT_FILES,
    claim_output,
    files_under,
    open_output,
    remove_output,
    write_output,
)
from support import ROOT, write


def contents(folder):
    return {path.read_bytes() for path in files_under(folder)}


def run(out, text="ours"):
    with claim_output(out, REPORT_FILES):
        for name in REPORT_FILES:
            write_output(out / name, text)


@pytest.mark.parametrize("name", REPORT_FILES)
def test_a_file_of_the_users_stops_the_run_and_leaves_no_trace(tmp_path, name):
    mine = write(tmp_path / name, "mine")
    with pytest.raises(BadInput, match=f"{name} is not from rlharness"):
        run(tmp_path)
    assert list(files_under(tmp_path)) == [mine]


def test_a_file_of_ours_is_replaced_until_it_is_edited(tmp_path):
    run(tmp_path, "first")
    run(tmp_path, "second")
    assert not (tmp_path / KEPT).exists()
    write(tmp_path / "report.md", "second, with my notes")
    with pytest.raises(BadInput, match="changed after rlharness wrote it"):
        run(tmp_path)
    (tmp_path / "report.md").unlink()
    run(tmp_path)


def test_a_link_is_the_users_even_if_it_leads_to_a_file_of_ours(tmp_path):
    run(tmp_path / "a")
    (tmp_path / "report.md").symlink_to("a/report.md")
    with pytest.raises(BadInput, match="is not from rlharness"):
        run(tmp_path)


def test_a_checkout_with_other_line_endings_is_still_ours(tmp_path):
    run(tmp_path / "a", "one\ntwo")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    (tmp_path / "b/report.md").write_bytes(b"one\r\ntwo\r\n")
    run(tmp_path / "b")
    assert not (tmp_path / "b" / KEPT).exists()


def test_reports_with_no_ledger_are_taken_over_and_kept_and_git_may_bring_them_back(tmp_path):
    committed = shutil.ignore_patterns("local", "logs", BOOKKEEPING)
    shutil.copytree(ROOT / "reports", out := tmp_path / "reports", ignore=committed)
    with (out / "report.md").open("a") as report:
        report.write("My notes, which nothing can tell from the report.")
    before = contents(out)
    shutil.copytree(out, tmp_path / "git")
    run(out)
    assert before <= contents(out)
    assert list(out.rglob("results.json")) == [out / "results.json"]
    shutil.copytree(tmp_path / "git", out, dirs_exist_ok=True)
    run(out)


def test_an_unlisted_log_stops_a_run_unless_it_lies_beside_our_results(tmp_path):
    def run_with_log():
        with claim_output(tmp_path, ["logs/cell.log"]):
            write_output(tmp_path / "logs/cell.log", "new")

    write(tmp_path / "logs/cell.log", "no solution found")
    with pytest.raises(BadInput, match="is not from rlharness"):
        run_with_log()
    write(tmp_path / "results.json", '{"format":1,"shard":null,"cells":[]}')
    run_with_log()
    assert contents(tmp_path / KEPT) == {b"no solution found"}


def test_a_file_that_gets_in_the_way_during_a_run_is_kept_and_named(tmp_path, caplog):
    with claim_output(tmp_path):
        write(tmp_path / "report.md", "mine")
        write_output(tmp_path / "report.md", "ours")
    assert contents(tmp_path / KEPT) == {b"mine"}
    assert str(tmp_path / KEPT) in caplog.text


def test_a_second_run_is_kept_out(tmp_path):
    with claim_output(tmp_path), pytest.raises(BadInput, match="another run"):
        run(tmp_path)


def test_a_ledger_that_git_merged_badly_still_serves(tmp_path):
    run(tmp_path)
    ledger = tmp_path / BOOKKEEPING / "written.jsonl"
    ledger.write_text(f'<<<<<<< HEAD\n[1, 2]\n7\n{ledger.read_text()}=======\n["cut sho')
    run(tmp_path)


@pytest.mark.parametrize("seed", range(20))
def test_whatever_both_sides_do_the_users_words_survive_and_ours_do_not_pile_up(tmp_path, seed):
    chance, names, mine = random.Random(seed), ["a.json", "logs/b.log", "logs/c.log"], {}
    for number in range(8):
        with claim_output(tmp_path):
            for step in range(6):
                path, text = tmp_path / chance.choice(names), f"{number} {step}".encode()
                match chance.choice(["edit", "write", "log", "remove", "remove all"]):
                    case "edit":
                        path.parent.mkdir(exist_ok=True)
                        with path.open("ab") as file:
                            file.write(mine.setdefault(text, b"<mine " + text + b">"))
                    case "write":
                        write_output(path, text)
                    case "log":
                        with open_output(path) as file:
                            file.write(text)
                    case "remove":
                        remove_output(path)
                    case _:
                        remove_output(tmp_path / "logs")
    everything = b"".join(contents(tmp_path))
    assert all(words in everything for words in mine.values())
    assert all(b"<mine" in kept for kept in contents(tmp_path / KEPT))


def test_a_new_file_that_cannot_be_written_whole_is_absent(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"matrix\.toml'"):
            create_file(tmp_path / "matrix.toml", bytes(2**21))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())
