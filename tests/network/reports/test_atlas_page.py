"""The atlas's page, in real browsers."""

import pytest

from own_atlas import write_atlas
from rlharness.commands.atlas import page as atlas_page
from rlharness.commands.atlas.text import view_text
from rlharness.knowledge.atlas.choices import Chooser
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.view import view_of

ERROR = "AttributeError: </script><img src=x> is gone"


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("atlas")
    write_atlas(folder, {"lib": ["W.WF..F", "xW....W"], "other": ["FFW...W"]}, error=ERROR)
    (path := folder / "atlas.html").write_text(atlas_page.render(Atlas(folder)), "utf-8")
    return path.as_uri()


def ask(page, address):
    page.run("(location.hash = $[0], painted())", address)


def test_several_packages_give_one_set_and_one_command(page, atlas):
    page.open(f"{atlas}#pick=other")
    page.fill("package", "lib")
    page.click("button", "Add")
    page.fill("version-lib", "1")
    assert page.texts("#answer .command code") == ['rlharness solve "core==3" "other==1" "lib==1"']
    assert "Measured on 2026-01-01, with Python 3.12." in page.text(".set")
    assert page.texts(".map h3") == ["lib with core", "other with core"]
    page.click("nav a", "Install")
    assert page.run("location.hash") == "#pick=other&pick=lib==1"
    ask(page, "#pick=other&pick=lib==1&pick=core==4")
    assert all(x in page.text(".set") for x in ("No set is known to work", "fails", ERROR))
    assert page.texts("#answer .command") == []
    ask(page, "#pick=lib==2&pick=core==1")
    assert "excluded lib 2 with core 1 lib 2 requires core>=2." in page.text(".set")


def test_it_gives_the_answers_of_the_commands(page, atlas):
    page.open(f"{atlas}#pick=jax==0.4.30")
    shown = page.text("#answer").replace(" ", "")
    view = view_of(Atlas(), "jax==0.4.30")
    assert "flax 0.10.5 requires jax>=0.5.1" in view_text(view)
    for found in (x for ranges in view.ranges.values() for x in ranges):
        assert all(x.replace(" ", "") in shown for x in (found.details, found.edge or ""))
    for asked in (["flax==0.7.0", "optax", "distrax"], ["ray[rllib]", "pydantic==1.10.*"]):
        ask(page, "#" + "&".join(f"pick={x.removesuffix('.*')}" for x in asked))
        chosen = next(Chooser(Atlas(), asked).choices(sure=True)).newest()
        assert page.texts(".pins code") == [f"{x}=={y.version}" for x, y in chosen.items()]


def test_a_link_is_read_as_people_write_it_and_nothing_is_changed_in_silence(page, atlas):
    page.open(f"{atlas}#have=flax&have-version=0.7.0")
    assert "flax==0.7.0" in page.texts(".pins code")
    ask(page, "#pick=Ray==2.8&pick=flax==0.0.99&pick=constructor")
    assert page.texts(".notice") == [
        "The atlas measures ray 2.8.1 for the series of 2.8, so this answer is for that.",
        "The atlas does not have flax 0.0.99, so this answer is for any version of flax.",
        "The atlas has no package constructor.",
    ]
    ask(page, "#pick=ray==2.2.0&pick=gymnasium==0.29.1")
    assert "used together only with ray>=2.3" in page.text(".set")


def test_the_keys_start_at_the_pick_and_the_square_stays_in_the_link(page, atlas):
    page.open(f"{atlas}#pick=core==2&pick=lib==1")
    assert page.run("['x', 'y'].map((x) => one('.picked').getAttribute(x))") == ["10", "10"]
    page.run("one('#answer .copy').focus()")
    page.press("Tab", "ArrowRight")
    assert "lib 1 with core 2 Inferred" in page.text(".map .square")
    page.press(*["ArrowRight"] * 4)
    said = page.text(".map .square")
    assert all(x in said for x in ("fails", "lib 1 with core 6", "Inferred", ERROR))
    page.click(".map svg", at=(8, 8))
    assert "lib 2 with core 1" in page.text(".map .square")
    page.run("history.back()")
    page.wait_for("document.querySelector('.map .square').textContent.includes('core 6')")
    page.open(page.run("location.href"))
    assert page.text(".map .square") == said


@pytest.mark.parametrize(("width", "cell"), [(360, 24), (1400, 16)])
def test_the_shipped_atlas_fits_a_screen_and_keeps_its_labels(page, atlas, width, cell):
    page.open(f"{atlas}#pick=jax==0.4.30&pick=flax==0.7.0", (width, 700))
    assert page.run("document.documentElement.scrollWidth") <= width
    box, rows, columns, picked = page.run(
        "['.scroll', '.rows', '.columns', '.picked'].map((x) => one(x).getBoundingClientRect())"
    )
    assert (rows["x"], columns["y"]) == pytest.approx((box["x"], box["y"]), abs=1)
    assert rows["right"] <= picked["x"] + cell / 2 <= box["right"]
    assert columns["bottom"] <= picked["y"] + cell / 2 <= box["bottom"]
    middle = picked["x"] + picked["width"] / 2, picked["y"] + picked["height"] / 2
    page.click(".scroll", at=(middle[0] + cell - box["x"], middle[1] - box["y"]))
    assert "flax 0.7.0 with jax 0.4.31" in page.text(".map .square")
