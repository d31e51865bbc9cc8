"""The page of what releases changed, in real browsers."""

import pytest

from rlharness.commands.atlas.timelines import render_timelines
from rlharness.knowledge.fingerprints.store import FingerprintStore


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    path = tmp_path_factory.mktemp("timelines") / "page.html"
    path.write_text(render_timelines(FingerprintStore()), "utf-8")
    return path.as_uri()


def test_two_versions_give_their_changes_and_one_that_was_not_run_gives_none(page, address):
    page.open(f"{address}#gymnasium.old=0.29.1&gymnasium.new=1.4.0&jax.old=9.9&jax.new=0.4.38")
    assert page.texts("#answer .notice") == ["jax 9.9 was not run, so nothing is said of it."]
    assert page.texts("#answer li strong") == [
        *("vector reset (AsyncVectorEnv)", "vector reset (SyncVectorEnv)"),
        *("CarRacing-v2", "LunarLander-v2", "LunarLanderContinuous-v2"),
    ]
    assert page.texts("#lines h3") == ["gymnasium 0.26.1 to 1.4.0"]
    page.click(".bars .fails")
    assert "1.0.0 to 1.4.0 fails: DeprecatedEnv" in page.text(".line p:not([hidden])")


def test_a_bar_turns_its_colour_only_at_a_change(page, address):
    page.open(f"{address}#jax.old=0.4.38&jax.new=0.5.0")
    assert set(page.texts("#lines .other")) == {"0.4.14", "0.5.0"}
    page.open(f"{address}#d3rlpy.old=1.1.1&d3rlpy.new=2.1.0")
    rows = "[...document.querySelectorAll('.line')]"
    steady = f"{rows}.find((row) => row.textContent.startsWith('BC loss'))"
    assert page.run(f"{steady}.querySelectorAll('.other').length") == 0
