from datetime import date
from types import SimpleNamespace

import pytest
from packaging.version import Version

import support
from rlharness.knowledge.atlas.records import AxisRelease, choose_python
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.table import Table
from rlharness.packages.releases import Release
from rlharness.search.axes import axis_release, extend_axis


def release(version, day, *pythons):
    return Release(Version(version), date.fromisoformat(day), wheels=frozenset(pythons))


def registry(pypi, conda=()):
    return SimpleNamespace(
        of=pypi.get, matching=lambda name, _: pypi[name], conda=SimpleNamespace(of=lambda _: conda)
    )


@pytest.fixture
def atlas(tmp_path, monkeypatch):
    monkeypatch.setattr("rlharness.knowledge.atlas.store.bundled_folder", lambda: tmp_path)
    support.write(tmp_path / "atlas/libraries.toml", '[libraries]\nlib = { by = "minor" }')
    return Atlas()


@pytest.mark.parametrize(
    ("pythons", "chosen"),
    [
        ("3.8 3.9 3.10 3.11", "3.10"),
        ("3.12 3.11", "3.11"),
        ("3.7 3.9", "3.9"),
        ("3.9 3.13", "3.13"),
    ],
)
def test_the_python_is_the_oldest_from_3_10_on(pythons, chosen):
    assert choose_python(pythons.split()) == chosen


def test_a_jax_has_a_column_only_on_the_pythons_that_have_its_jaxlib(atlas):
    every = ["3.7", "3.8", "3.9", "3.10"]
    jax = [release(version, "2022-10-01", *every) for version in ("0.3.10", "0.3.23", "0.4.13")]
    pypi = {"jax": jax, "jaxlib": [release("0.4.13", "2025-12-05", "3.10")]}
    conda = [release("0.3.20", "2022-10-01", "3.9"), release("0.3.22", "2022-11-01", "3.7")]
    extend_axis(atlas, "jax", registry(pypi, conda))
    found = {one.version: one.pythons for one in atlas.releases("jax")}
    assert found == {"0.3.23": {"3.7", "3.9"}, "0.4.13": {"3.10"}}


def test_torch_is_tried_only_where_it_can_be_had_without_cuda(atlas, monkeypatch):
    every = ["3.10", "3.11", "3.12"]
    listed = registry({"torch": [release(x, "2024-01-01", *every) for x in ("2.1", "2.2")]})
    listed.conda.of = lambda *_: [release("2.1", "2024-02-01", "3.10", "3.11")]
    monkeypatch.setattr("rlharness.search.axes._can_be_had", lambda *asked: asked[2] != "3.10")
    extend_axis(atlas, "torch", listed)
    columns = atlas.releases("torch")
    found = [(x.version, x.pythons, x.cpu_pythons) for x in columns]
    assert found == [("2.1", set(every), {"3.11"}), ("2.2", set(every), set())]
    row = AxisRelease(version="1", day=columns[0].day, python=">=3.10")
    grid = Table("lib", "torch", [row], columns, []).grid
    assert (grid.members(grid.allowed), grid.members(grid.open)) == ([(0, 0), (0, 1)], [(0, 0)])


def test_a_series_keeps_the_release_that_first_stood_for_it(atlas):
    days = {"0.8": "2020-01-01", "0.9": "2021-01-01", "1.0": "2022-02-01", "1.0.1": "2022-03-01"}
    listed = [release(version, day, "3.10") for version, day in days.items()]
    extend_axis(atlas, "lib", registry({"lib": listed}))
    listed += [release(version, "2023-01-01", "3.10") for version in ("1.0.2", "1.1", "2.0rc1")]
    extend_axis(atlas, "lib", registry({"lib": listed}))
    assert [one.version for one in atlas.releases("lib")] == ["0.9", "1.0.1", "1.1"]


def test_a_bound_that_differs_by_python_picks_the_python_or_excludes_the_pair(monkeypatch):
    declared = [
        'core>=2,<3; python_version < "3.12"',
        'core>=3; python_version >= "3.12"',
        "core<5",
        'core<1; extra == "unused"',
    ]
    monkeypatch.setattr("rlharness.search.axes.declared_requirements", lambda _: declared)
    row = axis_release(release("1", "2024-01-01"), ["3.10", "3.11", "3.12"], [], ["core"])
    columns = [AxisRelease(version=one, day=row.day, python=">=3.10") for one in "1235"]
    table = Table("lib", "core", [row], columns, [])
    assert [table.pythons((0, at)) for at in range(4)] == [set(), {"3.10", "3.11"}, {"3.12"}, set()]
    assert table.exclusion((0, 1)) is None
    assert table.exclusion((0, 3)) == "lib 1 requires core<5"
    assert row.bounds_on("3.12") == [("core", "<5"), ("core", ">=3")]
