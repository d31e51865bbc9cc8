"""The atlas's page, in a real browser."""

import pytest

from own_atlas import write_atlas
from rlharness.knowledge.atlas.store import Atlas
from rlharness.reports import atlas_page

ERROR = "AttributeError: </script><img src=x> is gone"


@pytest.fixture
def show_atlas(open_file, tmp_path):
    write_atlas(tmp_path, {"lib": ["W.WF..F", "xW....W"], "other": ["FFW...W"]}, error=ERROR)
    (path := tmp_path / "atlas.html").write_text(atlas_page.render(Atlas(tmp_path)), "utf-8")
    return lambda anchor="", **options: open_file(path, anchor, **options)


def test_the_pickers_give_windows_edges_and_commands(show_atlas):
    page = show_atlas()
    page.get_by_label("The package that I have").select_option("core")
    page.get_by_label("The version that I have").select_option("4")
    lib, other = page.locator(".windows li").all_inner_texts()
    assert all(x in lib for x in ("works 2 (0 measured, 1 inferred)", "fails 1", ERROR))
    assert 'rlharness solve "core==4" other' in other
    page.get_by_label("The package that I need").select_option("lib")
    page.get_by_label("The version that I need").select_option("1")
    assert "Measured on 2026-01-01, with Python 3.12." in page.inner_text("#answer .square")
    assert page.locator(".map:visible h3").all_inner_texts() == ["lib with core"]
    assert page.url.endswith("#have=core&have-version=4&need=lib&need-version=1")


def test_a_link_opens_its_answer_and_the_command_can_be_copied(show_atlas):
    anchor = "#have=core&have-version=2&need=lib&need-version=1"
    page = show_atlas(anchor, permissions=["clipboard-read", "clipboard-write"])
    assert "Inferred from the measured pairs" in page.inner_text("#answer")
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == 'rlharness solve "lib==1" "core==2"'


def test_a_map_is_read_by_keyboard_and_marks_only_what_was_measured(show_atlas):
    page = show_atlas("#have=core&need=lib")
    page.get_by_label("The version that I need").focus()
    for key in ("Tab", "ArrowLeft", "ArrowDown", "ArrowDown", "ArrowLeft"):
        page.keyboard.press(key)
    shown = page.locator(".map:visible")
    said = shown.locator(".square").inner_text()
    assert all(x in said for x in ("fails", "lib 1 with core 6", "Inferred", ERROR))
    signs = [shown.locator(f".sign-{x}").get_attribute("d").count("M") for x in "wf"]
    assert signs == [4, 2]


def test_the_shipped_atlas_fits_a_phone_and_answers_a_tap(show_atlas):
    page = show_atlas(
        "#have=jax&have-version=0.4.30", viewport={"width": 360, "height": 700}, has_touch=True
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    chex = page.locator(".map", has_text="chex with jax")
    chex.locator("svg").tap(position={"x": 63, "y": 11})
    newest, oldest = Atlas().releases("chex")[-1], Atlas().releases("jax")[0]
    assert f"chex {newest.version} with jax {oldest.version}" in chex.inner_text()
