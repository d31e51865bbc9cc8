"""The atlas's page, in real browsers."""

import pytest

from own_atlas import write_atlas
from rlharness.commands.atlas import page as atlas_page
from rlharness.knowledge.atlas.store import Atlas

ERROR = "AttributeError: </script><img src=x> is gone"


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("atlas")
    write_atlas(folder, {"lib": ["W.WF..F", "xW....W"], "other": ["FFW...W"]}, error=ERROR)
    (path := folder / "atlas.html").write_text(atlas_page.render(Atlas(folder)), "utf-8")
    return path.as_uri()


def test_the_pickers_give_windows_edges_and_commands(page, atlas):
    page.open(f"{atlas}#have=core")
    page.fill("have-version", "4")
    lib, other = page.texts(".windows li")
    assert all(x in lib for x in ("works 2 (0 measured, 1 inferred)", "fails 1", ERROR))
    assert 'rlharness solve "core==4" other' in other
    page.fill("need", "lib")
    page.fill("need-version", "1")
    assert "Measured on 2026-01-01, with Python 3.12." in page.text("#answer .square")
    assert page.texts(".map h3") == ["lib with core"]
    page.click("nav a", "Install")
    assert page.run("location.hash") == "#have=core&have-version=4&need=lib&need-version=1"


def test_a_link_opens_its_answer_and_a_map_is_read_by_keyboard(page, atlas):
    page.open(f"{atlas}#have=core&have-version=2&need=lib&need-version=1")
    assert "Inferred from the measured pairs" in page.text("#answer")
    assert page.texts("#answer .command code") == ['rlharness solve "lib==1" "core==2"']
    page.run("one('#answer .copy').focus()")
    page.press("Tab", "ArrowLeft", "ArrowDown", "ArrowDown", "ArrowLeft")
    said = page.text(".map .square")
    assert all(x in said for x in ("fails", "lib 1 with core 6", "Inferred", ERROR))
    paths = page.run("[...'wf'].map((x) => one('.map').querySelector(`.sign-${x}`).outerHTML)")
    assert [path.count("M") for path in paths] == [4, 2]


def test_a_pair_that_is_not_used_together_has_no_status(page, atlas):
    page.open(f"{atlas}#have=ray&have-version=2.2.0&need=gymnasium&need-version=0.29.1")
    assert "not used together" in page.text("#answer .square")
    assert page.texts("#answer .command") == []


@pytest.mark.parametrize(("width", "zoom"), [(360, 1), (1400, 1.55)])
def test_the_shipped_atlas_fits_a_screen_and_answers_a_tap(page, atlas, width, zoom):
    page.open(f"{atlas}#have=jax&have-version=0.4.30&need=chex", (width, 700))
    assert page.run("document.documentElement.scrollWidth") <= width
    page.click(".map svg", at=(73 * zoom, 21 * zoom))
    row, column = Atlas().releases("chex")[-2], Atlas().releases("jax")[1]
    assert f"chex {row.version} with jax {column.version}" in page.text(".map .square")
