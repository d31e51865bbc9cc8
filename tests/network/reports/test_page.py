"""The report's page, in real browsers."""

from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from rlharness.cli import main
from rlharness.commands.compare import page as comparison_page
from rlharness.commands.compare.answer import Comparisons, SideSummary, SmokeComparison
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.cards import DryRun
from rlharness.model.results import (
    Difference,
    Hardware,
    MetricBounds,
    NearestLock,
    PairResult,
    Results,
    Seconds,
    Shard,
)
from rlharness.reports import write_reports
from rlharness.reports.planned import planned_runs
from rlharness.scores.curves import Estimate
from sample_results import (
    EXTERNAL,
    FAILED,
    FINDING,
    FROZEN,
    KNOWN_BAD,
    NOT_RUN,
    PATCH,
    planned_matrix,
    run,
    saved,
    saying,
    seed_table,
)
from support import write

PHONE = (340, 700)
QRDQN, SIBLING = "plain_jax/qrdqn", "plain_jax/qrdqn_pixels"
LEARNED = {
    "curve": [(0, 10.0), (500, 90.0), (1000, 276.0)],
    "threshold": 150.0,
    "return_before": 10.0,
    "return_after": 276.0,
    "seconds": Seconds(build=1.5, startup=4, train=30, total=35.5),
    "hardware": Hardware(cpu="Some CPU", cores=2),
}
FLAT = LEARNED | FROZEN | {"curve": [(0, 10.0), (1000, 11.0)], "return_after": 11.0}
ACME = {"jax": "0.3.25", "dm-haiku": "0.0.9", "dm-acme": "0.4.0", "dm-reverb": "0.7.0"}
ACME |= {"tensorflow": "2.8.0", "dm-launchpad": "0.5.0", "numpy": "1.22.4"}
RUNS = [
    run(patches=[replace(PATCH, old="a = 1", new="a = 2\nb = 3")], packages=ACME, **LEARNED),
    run(packages=ACME, **FLAT),
    run(smoke="acme_jax/mogmpo", proof="updates", packages=ACME),
    run("3.10-jax0.4.3", "acme_jax/mogmpo", traceback="ValueError: not a Tensor", **KNOWN_BAD),
    run("3.10-jax0.4.13"),
    run("3.10-jax0.4.13", "acme_jax/mogmpo", **NOT_RUN),
    run("3.10-ray2.8.1", "rllib/apex", **FAILED),
]
CELLS = ".grid button"


def url_of(folder, runs, **fields):
    write_reports(Results(cells=runs, **fields), folder)
    return (folder / "index.html").as_uri()


@pytest.fixture(scope="module")
def simple(tmp_path_factory):
    return url_of(tmp_path_factory.mktemp("simple"), RUNS)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """From `report`, with a matrix, CUDA, seeds, controls, a lost shard and a comparison."""
    folder = tmp_path_factory.mktemp("site")

    def on(stack, smoke=QRDQN, **fields):
        jax = {"new": "0.9.1", "old": "0.4.1", "newest": "0.10"}[stack]
        return run(stack, smoke, **LEARNED | {"packages": {"jax": jax}, "python": "3.12"} | fields)

    about = {"task": "CartPole", "best": 300.0, "description": "From states.", "log": "logs/a.log"}
    long = {"smoke": "plain_jax/d4pg", "tier": "long", "task": "HalfCheetah"}
    runs = [
        on("new", minute=24 * 60, **about),
        *(on("new", seed=seed, first_losses=[seed]) for seed in (1, 2)),
        on("new", **FLAT),
        on("new", SIBLING, description="From pixels."),
        on("new", device="cuda", **FAILED),
        on("new", SIBLING, device="cuda"),
        on("new", seconds=Seconds(total=3000), **long),
        on("new", **FLAT | long | {"seconds": Seconds(total=600)}),
        on("old", proof="updates", patches=[PATCH]),
        on("old", device="cuda"),
    ]
    saved(folder / "now", *runs, shard=Shard(index=1, count=2), seed_tables=[seed_table(30, 1)])
    write(folder / "now/logs/a.log", "[rlharness] $ python -m smoke\nreturn 276\n")
    earlier = [on("newest"), on("new", packages={"jax": "0.9.0"}), on("old")]
    saved(folder / "before", *earlier, on("new", device="cuda"))
    write(comparison := folder / "site/compare/comparison.html", "")
    flags = ["--against", folder / "before", "--out", folder / "site"]
    flags += ["--matrix", planned_matrix(folder)]
    done = CliRunner().invoke(main, ["report", *map(str, [folder / "now", *flags])])
    assert done.exit_code == 1, done.output
    curve = [(0, Estimate(1, 0, 2)), (9, Estimate(5, 4, 6))]
    side = SideSummary(scores=[5], score=curve[1][1], curve=curve, passed=1, seconds=1)
    facts = {"verdict": "close", "why": "", "repeatable": True, "seeds": 1, "axis": "updates"}
    found = [SmokeComparison(smoke=QRDQN, a=side, b=side, **facts)]
    text = comparison_page.render(Comparisons(a="x", b="y", comparisons=found), comparison.parent)
    comparison.write_text(text, "utf-8")
    return (folder / "site/index.html").as_uri()


def has(text, *parts):
    assert [part for part in parts if part not in text] == [], text


def recommended(page):
    return page.texts("#newest .command code")


def test_what_was_not_run_is_shown_on_every_target(page, site, simple):
    page.open(site)
    assert page.texts("#targets label") == [
        "CPU Linux x86_64 4 of 4 cells run",
        "CUDA Linux x86_64 3 of 4 cells run",
        "CPU macOS arm64 1 cell, none run",
    ]
    has(page.text("#incomplete"), "shard 2/2 is missing", "shown as not run")
    page.click("#targets label", "macOS")
    has(page.text("#untried"), "Nothing in this report was run", "never tried here: old.")
    assert (page.texts(CELLS), recommended(page)) == (["○ not run"], [])
    page.fill("versions", "jax 0.4")
    page.click(CELLS)
    has(page.text("dialog"), "hold no run of it", f"rlharness smoke {QRDQN} --stack old")
    page.open(simple)
    page.click("#targets label", "CUDA")
    has(page.text("#untried"), "Nothing in this report was run with CUDA")


def test_the_recommendation_is_for_the_device_in_view_and_never_one_that_failed_there(page, site):
    page.open(site)
    assert recommended(page) == ["rlharness env new DIR"] * 2
    has(page.text("#newest"), f"Fails on this stack: {QRDQN} (cuda)")
    page.click("#targets label", "CUDA")
    assert recommended(page) == ["rlharness env old DIR --device cuda"]
    has(page.text("#newest"), "Failed on: new", "Nothing shows that it works here. Try new")
    page.fill("versions", "jax 0.9")
    assert recommended(page) == []
    page.click(CELLS, SIBLING)
    has(page.text("dialog"), "rlharness env new DIR --device cuda")


def test_what_changed_is_named_with_both_dates(page, site):
    page.open(site)
    has(page.text("#since"), "2 recommendations changed", "of 2026-12-02", "that of 2026-12-01")
    kinds = dict(zip(page.texts("#changes h3"), page.texts("#changes .list"), strict=True))
    has(kinds["Recommendation"], "(cpu) newest → new")
    has(kinds["Weaker proof"], "learned → updates")
    has(kinds["Other patches"], "patch of jax/version.py added")
    has(kinds["Other seeds"], "seeds added: 1 (pass), 2 (pass)", "jax 0.9.0 → 0.9.1")
    assert kinds["Removed"] == f"newest (cpu) {QRDQN} (pass)"
    assert page.texts("h2")[0].startswith("Changes")
    assert "(cuda)" not in page.text("#changes .list")
    page.click("#changes .elsewhere a", "under CUDA")
    has(page.text("#changes .list"), f"{QRDQN} on new (cuda) pass → fail", "(cuda) new → old")
    has(page.text("#unexpected"), f"{QRDQN} on new (cuda)", "2 under CPU")


def test_filters(page, simple):
    page.open(simple)
    counts = {
        page.run("one('[name=versions]').placeholder"): 3,
        **{"ray": 1, "Haiku": 2, "DM_haiku==0.0.9": 2, "apex": 1, "3.10-jax0.4.3": 1},
        **{"jax 0.4.x": 3, "jax~=0.4.0": 3, "jax 0.4 python 3.10": 3, "jax 0.4 python 3.9": 0},
        **{"jax 0.4.1": 0, "jax>=0.4 <0.4.13": 1, "ray[rllib]>=2.4,<2.9": 1, "python<=3.9": 2},
        **{"Ape-X ray 2.8.1": 1, "MoG-MPO": 3, "Acme (JAX)": 5, "known bad": 1, "Ape-X jax": 0},
        **{"jax==0.4.3  # pinned": 1, "jax==0.4.3; python_version < '3.11'": 1},
        **{"jax 0.3 or ray": 3, "constructor": 0},
    }
    found = {}
    for text in counts:
        page.fill("versions", text)
        found[text] = len(page.texts(CELLS))
    assert found == counts
    has(page.text("#nothing"), "No cell matches", "No stack here has a package called constructor")
    page.fill("versions", "jax 0.5")
    has(page.text("#nothing"), "The stacks here have jax 0.4.13, 0.4.3, 0.3.25.")
    page.fill("versions", "jax>")
    has(page.text("#reading"), "Not understood: > needs a version")
    page.fill("versions", "numpy<2")
    has(page.text(".grid"), "numpy 1.22.4")
    page.click("#clear")
    for agent, outcome, count in [
        ("mogmpo", "", 3),
        ("mogmpo", "known-bad", 1),
        ("", "patched", 1),
    ]:
        page.fill("agent", agent)
        page.fill("outcome", outcome)
        assert (len(page.texts(CELLS)), page.text("#shown")) == (count, f"{count} of 6 cells")


def test_the_address_holds_the_filters_and_the_cell_and_back_closes_it(page, simple):
    page.open(simple)
    assert recommended(page)[0] == "rlharness env 3.10-jax0.4.13 DIR"
    page.click("[name=versions]")
    page.press(*"jax<0.4")
    page.fill("agent", "qrdqn")
    assert recommended(page) == ["rlharness env 3.9-jax0.3.25 DIR"]
    has(page.text("#newest"), "† The command patches an installed package.")
    filtered = page.run("location.href")
    for close in ("history.back()", "one('dialog .close').click()"):
        page.click(CELLS)
        opened = page.run("location.href")
        page.run(close)
        page.wait_for(f"!all('dialog').length && location.href === {filtered!r}")
    page.run("history.forward()")
    page.wait_for("all('dialog').length")
    page.open(opened)
    has(page.text("dialog h2 + p"), "3.9-jax0.3.25")
    page.press("Escape")
    page.wait_for(f"location.href === {filtered!r}")
    assert (page.run("one('[name=versions]').value"), len(page.texts(CELLS))) == ("jax<0.4", 1)


def test_a_pasted_file_keeps_the_lines_after_a_comment(page, simple):
    page.open(simple)
    page.run(
        """one('[name=versions]').dispatchEvent(Object.assign(new Event('paste'),
            { clipboardData: { getData: () => $[0] } }))""",
        "# pins\r\njax<0.4  # old\r\n\r\ndm-haiku==0.0.9 \\\r\n    --hash=sha256:0a\r\n",
    )
    has(page.text("#reading"), "jax <0.4; dm-haiku 0.0.9.")
    assert len(page.texts(CELLS)) == 2


def test_none_leads_to_the_known_bad_cell(page, simple):
    page.open(simple)
    page.fill("versions", "MoG-MPO jax 0.4.3")
    has(
        page.text("#newest"), "None:", "Known bad: acme_jax/mogmpo on 3.10-jax0.4.3 (tfp-jax-array)"
    )
    page.click("#newest .link")
    has(page.text("dialog"), "not a Tensor")


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    """Every section has something of two stacks on the CPU, and CUDA ran only under --python."""
    folder = tmp_path_factory.mktemp("everything")
    stacks = {"new": "0.9.1", "old": "0.4.1"}
    runs = [
        run(stack, QRDQN, packages={"jax": jax}, **LEARNED | {"first_losses": [1 + n / 1000]})
        for n, (stack, jax) in enumerate(stacks.items())
    ]
    on_card = LEARNED | EXTERNAL | {"hardware": Hardware(gpu="NVIDIA H100"), "device": "cuda"}
    runs += [run(smoke=QRDQN, packages={"jax": jax}, **on_card) for jax in ("0.7.0", "0.8.0")]
    pairs = [
        PairResult(smoke=QRDQN, saver=a, loader=b, outcome="same") for a in stacks for b in stacks
    ]
    tables = [seed_table(5, stack=stack, smoke=QRDQN) for stack in stacks]
    results = Results(cells=runs, checkpoints=pairs, seed_tables=tables)
    earlier = replace(results, cells=[replace(one, proof="updates") for one in runs[:2]])
    planned = planned_runs(load_matrix(planned_matrix(folder)), results)
    write_reports(results, folder, earlier, planned)
    return (folder / "index.html").as_uri()


def test_every_section_follows_the_filters(page, everything):
    rows = (
        "#changes [data-kind^=Stronger] li",
        "#rates tbody tr",
        ".pairs td a",
        "#numbers tbody tr",
    )
    page.open(everything)
    assert [len(page.texts(selector)) for selector in rows] == [2, 2, 4, 2]
    has(page.text("#numbers"), "1.001, against 1 on new", f"rlharness compare new old {QRDQN} Copy")
    page.fill("versions", "jax 0.4")
    assert [len(page.texts(selector)) for selector in rows] == [1, 1, 1, 1]
    has(page.text("#changes .elsewhere"), "1 that the filters hide")
    page.fill("versions", "D4PG")
    assert [len(page.texts(selector)) for selector in rows] == [0, 0, 0, 0]


def test_the_cuda_tab_shows_only_what_ran_on_a_card_and_vouches_for_no_lock(page, everything):
    page.open(f"{everything}#on=cuda")
    has(page.text("#targets"), "2 cells, none run; 2 cells run outside any lock, on NVIDIA H100")
    has(page.text("#untried"), "outside any lock, and none in a stack", "never tried here: new.")
    assert (page.texts("#checkpoints, #rates"), recommended(page)) == ([], [])
    has(page.text("#newest"), "No stack's lock was run here", "NVIDIA H100", "jax 0.7.0")
    passed = page.run("all('.grid .pass').map((x) => x.closest('tr').innerText)")
    assert len(passed) == 2
    for row in passed:
        has(row, "not a lock", "NVIDIA H100")
    page.click(CELLS, "external-jax0.8.0")
    has(page.text("dialog"), "not a lock · NVIDIA H100", "--python PATH --device cuda")
    assert "rlharness env" not in page.text("dialog")


def test_the_cuda_tab_shows_a_dry_run_apart_from_what_trained(page, tmp_path):
    found = DryRun(passed=True, loaded={"cudnn": "9.6.0"}, update="learn", on_cpu="pass")
    found = replace(found, compiled_for=["7.5", "9.0"], oldest_card="5.0", newest_card="9.0")
    dry = {"outcome": "not-run", "reason": "dry-run", "detail": "passed", "dry_run": found}
    runs = [run(**LEARNED), run(device="cuda", patches=[PATCH], **LEARNED | dry)]
    page.open(f"{url_of(tmp_path, runs)}#on=cuda")
    has(page.text("#dry"), "No GPU took part", "cuDNN 9.6.0", "7.5, 9.0", "5.0 to 9.0")
    assert (page.texts(".grid .pass"), recommended(page)) == ([], [])
    has(page.text(CELLS), "dry run", "†")
    page.click(CELLS)
    has(page.text("dialog"), "Compiled learn for", "Return on the CPU", "--dry-run", PATCH.file)


def test_the_address_holds_a_section_and_survives_escaped_commas(page, everything):
    in_sight = "one('#rates').getBoundingClientRect().top < innerHeight / 2"
    page.open(everything, (1280, 400))
    page.fill("versions", "jax>=0.4,<0.5")
    page.click(".contents a", "Pass rates")
    address = page.run("location.href")
    assert address.endswith("#versions=jax%3E%3D0.4%2C%3C0.5&rates")
    page.run("history.back()")
    page.wait_for("!location.hash.endsWith('rates')")
    page.open(address, (1280, 400))
    assert (page.run(in_sight), len(page.texts("#rates tbody tr"))) == (True, 1)
    page.open(f"{everything}#cell=old%2Cplain_jax%2Fqrdqn%2Ccpu")
    assert (page.text("dialog h2"), page.texts("#gone")) == (QRDQN, [])


def test_the_focus_goes_on_after_the_last_show_more(page, show):
    show(*(run(f"3.12-jax0.{n}") for n in range(22)))
    page.run("one('#grid .more').focus()")
    page.press("Enter")
    assert page.texts("#grid .more") == []
    has(page.run("document.activeElement.querySelector('code').textContent"), "3.12-jax0.1")
    assert page.run("document.activeElement.sectionRowIndex") == 20


def test_the_focus_never_hides_under_a_cells_header(page, site):
    page.open(f"{site}#cell=new,plain_jax%2Fqrdqn,cpu", (700, 360))
    page.run("painted().then(() => all('dialog summary').at(-1).focus())")
    below = """painted().then(() => document.activeElement.matches('.close') ? null :
        document.activeElement.getBoundingClientRect().top
        - one('dialog header').getBoundingClientRect().bottom)"""
    gaps = []
    while (gap := page.run(below)) is not None and len(gaps) < 30:
        gaps.append(gap)
        page.press("Shift+Tab")
    assert len(gaps) > 5
    assert min(gaps) >= -1


def test_a_link_to_what_is_gone_says_so(page, site):
    page.open(f"{site}#cell=newest,plain_jax%2Fqrdqn,cpu&agent=sac&on=tpu%")
    has(page.text("#gone"), f"{QRDQN} on newest (cpu)", "the agent sac", "the target tpu%")
    assert (page.texts("dialog"), page.text("#shown")) == ([], "4 of 4 cells")
    page.run("location.hash = 'cell=new,plain_jax%2Fqrdqn,linux-x86_64%20cuda'")
    page.wait_for("all('dialog').length && !all('#gone').length")


def test_a_cell_shows_its_task_its_log_its_siblings_and_its_seeds(page, site):
    page.open(site)
    page.click(CELLS, f"{QRDQN} on new")
    has(
        page.text("dialog"),
        *("From states.", "CartPole · best possible score 300", "10 → 276 · threshold 150"),
        *("[rlharness] $ python -m smoke return 276", f"{SIBLING} · From pixels."),
        *("3 of 3 seeds passed · 95% interval 43% to 100% · controls that passed: 0 of 1",),
        *("rlharness env new DIR", "--stack new --device cpu --seed 0", "train 30.0 s", "ab" * 32),
    )
    heights = page.run("all('dialog circle').map((dot) => dot.cy.baseVal.value)")
    threshold = page.run("one('dialog line.threshold').y1.baseVal.value")
    assert (heights[0] - threshold) / (heights[0] - heights[2]) == pytest.approx(140 / 266, 1e-4)
    page.click("dialog button", "frozen control")
    has(page.text("dialog"), "did not learn, as intended", "--control frozen")
    page.click(".relatives button", "(cuda)")
    assert "rlharness env" not in page.text("dialog")
    page.run("history.back()")
    page.wait_for("!all('dialog').length")


def test_a_patch_shows_its_lines_and_a_failure_its_rule(page, simple):
    page.open(simple)
    page.click(CELLS, "qrdqn on 3.9")
    assert (page.texts("dialog del"), page.texts("ins")) == (["- a = 1"], ["+ a = 2", "+ b = 3"])
    page.open(f"{simple}#cell=3.10-jax0.4.3,acme_jax%2Fmogmpo,cpu")
    has(page.text("dialog"), "not a Tensor", "tfp-jax-array", "probability>=0.17 or jax<0.4")
    assert page.run("one('dialog a').href") == "https://example.org/tfp"


def test_long_trainings_and_pass_rates(page, site, show):
    page.open(site)
    has(
        page.text("#long"),
        "HalfCheetah",
        "Training: 10 → 276 · 50 min",
        "Control: 10 → 11 · 10 min",
    )
    assert (len(page.texts("#long polyline")), page.texts("#long .alarm")) == (2, [])
    has(page.text("#rates"), "29 of 30 83% to 100% 1 of 30 7 (no-learning) 2026-12-01")
    has(page.text("#alarm") + page.text("#unexpected"), "must not learn", "1 control passed")
    show(seed_tables=[seed_table()])
    assert page.texts("h2") == ["Unexpected", "Pass rates", "Install rlharness"]
    has(page.text("#rates"), "19 of 20 76% to 100% 0 of 20")


def test_odd_curves_and_metrics(page, show):
    curves = [[(0, 3.0)], [(0, -5.0), (1, -5.0)], [(0, 1.0), (5, float("nan")), (9, 1e30)]]
    metric = {"metric": MetricBounds(expected=5, tolerance=1), "proof": "metric", "threshold": 5}
    runs = [run(seed=seed, curve=curve) for seed, curve in enumerate(curves)]
    show(*runs, run(smoke="paper", curve=[(0, 4.0), (1, 5.5)], return_after=5.5, **metric))
    page.click(CELLS, "qrdqn")
    assert page.texts("dialog .curve") == []
    has(page.text("dialog"), "It made no update, so it has no learning curve.")
    for seed in (1, 2):
        page.click("dialog button", f"seed {seed}")
        assert len(page.texts("dialog circle")) == 2
    page.press("Escape")
    page.wait_for("!location.hash")
    page.click(CELLS, "paper")
    has(page.text("dialog"), "5.5 · expected 5 ± 1")
    assert page.texts("dialog .curve text")[-4:] == ["1", "2", "reading", "expected 5 ± 1"]
    assert "threshold" not in page.text("dialog")


def test_what_a_result_does_not_show_is_marked(page, show):
    difference = Difference(package="jax", locked="0.3.25", installed=None)
    nearest = NearestLock(stack="near", differences=[difference])
    show(
        run(device="cuda", device_check="none", finished=None),
        run(findings=[replace(FINDING, explains=False)], finished=None, **FAILED),
        run(smoke="mine", nearest_lock=nearest, finished=None, **EXTERNAL),
    )
    assert ("Fix" in page.text("#unexpected"), page.texts("#old, #age")) == (False, [])
    has(page.text("#newest"), "passed only outside a lock")
    for cell, words in (("fail", "does not explain"), ("mine", "jax: absent here, 0.3.25 in")):
        page.click(CELLS, cell)
        has(page.text("dialog"), words)
        page.press("Escape")
        page.wait_for("!location.hash")
    page.click("#targets label", "CUDA")
    assert (page.texts(CELLS), recommended(page)) == (["? GPU use not confirmed"], [])


def test_the_pages_are_one_site_that_says_how_to_install(page, site, engine):
    page.open(site, PHONE)
    background = "rgb(14, 17, 22)" if engine == "firefox" else "rgb(246, 247, 249)"
    for title, drawn in (("Atlas", ".map svg"), ("Comparison", ".curve"), ("Report", ".grid")):
        page.open(page.run("one('nav a', $[0]).href", title), PHONE)
        assert page.texts("nav a") == [
            "Report",
            "Atlas",
            "What releases changed",
            "Comparison",
            "Install",
        ]
        assert (page.text("[aria-current]"), page.run("all($[0]).length > 0", drawn)) == (
            title,
            True,
        )
        has(page.text("#install"), "a clone", "pip install -q .")
        assert page.run("getComputedStyle(document.body).backgroundColor") == background
        assert page.run("document.documentElement.scrollWidth") <= PHONE[0]


def test_versions_are_in_sight_and_a_phone_breaks_no_word_of_a_command(page, show):
    many = [run(smoke=f"acme_jax/qrdqn_{n}", packages=ACME) for n in range(11)]
    long = run(f"3.12-jax0.11.2-{'x' * 60}", f"my_{'y' * 60}", detail="z" * 200, **FAILED)
    overflows = "all('html, dialog, .scroll, .list').filter((x) => x.scrollWidth > x.clientWidth)"
    for size in ((1024, 700), PHONE):
        show(*many, long, size=size)
        has(page.text(".grid"), "Acme 0.4.0", "Reverb 0.7.0", "TensorFlow 2.8.0")
        assert (len(page.texts(CELLS)), page.run(f"{overflows}.length")) == (12, 0)
    assert page.run("one('.legend').offsetTop < one('.grid').offsetTop")
    page.click(CELLS, "qrdqn_1")
    words = page.run("all('.command span').map((x) => [x.textContent, x.offsetHeight])")
    assert "--device" in dict(words)
    assert len({height for _, height in words}) == 1
    page.press("Escape")
    page.wait_for("!location.hash")
    page.click(CELLS, "my_y")
    assert page.run(f"{overflows}.length") == 0


def test_keyboard_and_copying(page, simple):
    page.open(simple)
    page.run("navigator.clipboard.writeText = async (text) => (window.copied = text)")
    page.click("#newest .copy")
    assert page.run("window.copied") == "rlharness env 3.10-jax0.4.13 DIR"
    page.run("one('.grid button').focus()")
    for key, name in [
        ("ArrowDown", "qrdqn on 3.9-jax0.3.25"),
        ("ArrowRight", "mogmpo on 3.9-jax0.3.25"),
        ("ArrowUp", "mogmpo on 3.10-jax0.4.3"),
        ("Tab", "apex"),
        ("Shift+Tab", "mogmpo on 3.10-jax0.4.3"),
    ]:
        page.press(key)
        has(page.run("document.activeElement.ariaLabel"), name)
    page.press("Enter")
    has(page.text("dialog"), "tfp-jax-array")
    page.press("Escape")
    page.wait_for("!location.hash")
    has(page.run("document.activeElement.ariaLabel"), "mogmpo on 3.10-jax0.4.3")


def test_markup_in_a_log_or_any_field_stays_text(page, show, tmp_path):
    text = 'javascript:"></script></noscript><!--<script><img src=x><u>{{ 7 }}'
    passed, failed = saying(text)
    failed.log = "a #b.log"
    (tmp_path / failed.log).write_bytes(b"early\n" * 9000 + f"\x1b[1m{text}".encode() + b"\xff")
    tables = [seed_table(passing_controls=1, stack=text, smoke=text, device=text)]
    show(passed, failed, against=[run(failed.stack, text, device=text)], seed_tables=tables)
    page.fill("versions", text)
    for status in ("pass", "fail"):
        page.click(CELLS, f": {status}")
        has(page.text("dialog h2"), text)
        assert page.run("document.querySelectorAll('img, u, [href^=javascript]').length") == 0
        log = page.run("[all('.log pre')[0]?.textContent, all('.log a')[0]?.getAttribute('href')]")
        page.press("Escape")
        page.wait_for("!location.hash.includes('cell=')")
    assert "bytes left out" in log[0]
    assert (log[0].endswith(f"early\n{text}\ufffd"), log[1]) == (True, "./a%20%23b.log")


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    others = {f"package-{n}": "1.2.3" for n in range(10)}
    runs = [
        run(f"3.12-jax0.{n}", f"plain_jax/a_{m}", packages={"jax": f"0.{n}", **others}, **fields)
        for n in range(500)
        for m, fields in enumerate([LEARNED] * 19 + [FAILED])
    ]
    return url_of(tmp_path_factory.mktemp("large"), runs)


def test_10000_cells_are_drawn_only_as_they_are_asked_for(page, large):
    page.open(large)
    assert page.text("#shown") == "10,000 of 10,000 cells"
    assert page.run("document.querySelectorAll('*').length") < 3000
    rows = "one('.grid').tBodies[0].rows.length"
    assert page.run(rows) == 20
    page.click("#grid .more")
    assert page.run(rows) == 40
    page.fill("versions", "jax 0.137")
    assert (len(page.texts(CELLS)), recommended(page)) == (20, ["rlharness env 3.12-jax0.137 DIR"])
    page.click(CELLS, "a_9 ")
    has(page.text("dialog"), "plain_jax/a_9 --stack 3.12-jax0.137")


def test_the_page_shows_its_age_by_the_viewers_clock(page, show):
    for hours, age in {-5: "less than an hour", 5: "5 hours", 71: "2 days", 72: "3 days"}.items():
        finished = datetime.now(UTC) - timedelta(hours=hours)
        show(run(finished=finished))
        has(page.text("body > header"), f"{finished:%Y-%m-%d %H:%M} UTC, {age} ago")
        assert (f"These results are {age} old" in page.text("#old")) == (hours == 72)


def test_a_checkpoint_pair_shows_its_error_and_opens_its_log(page, show, tmp_path):
    (tmp_path / "a #b.log").write_text("Traceback")
    pair = PairResult(
        smoke="train", saver="a", loader="b", outcome="fails", detail="KeyError", log="a #b.log"
    )
    show(checkpoints=[pair], size=PHONE)
    link = "one('a', 'saved in a, loaded in b: fails').getAttribute('href')"
    assert (page.run(link), len(page.texts(".pairs .not-run"))) == ("./a%20%23b.log", 3)
    has(page.text(".note"), "(1) KeyError", "rlharness checkpoints train --stack a --stack b")
    assert page.run("document.documentElement.scrollWidth") <= PHONE[0]
