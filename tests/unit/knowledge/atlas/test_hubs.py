import tomllib

import support
from rlharness.knowledge.atlas.store import Atlas
from rlharness.system.files import bundled_folder


def atlas_with(folder, entries, head=""):
    lines = [f'{name} = {{ against = {against}, probe = "p.py" }}' for name, against in entries]
    support.write(folder / "atlas/libraries.toml", "\n".join([head, "[libraries]", *lines]))
    return Atlas(folder)


def test_each_shipped_table_has_a_stated_hub():
    stated = tomllib.loads((bundled_folder() / "atlas/libraries.toml").read_text())["hubs"]
    assert all(set(pair) & set(stated) for pair in Atlas().pairs)
    assert list(Atlas().spokes) == stated


def test_more_tables_do_not_turn_a_hub_into_a_spoke(tmp_path):
    spokes = atlas_with(tmp_path, [(f"lib{n}", ["gymnasium"]) for n in range(9)]).spokes
    assert spokes["ray"] == Atlas().spokes["ray"]
    assert spokes["gymnasium"][-9:] == [f"lib{n}" for n in range(9)]


def test_a_file_that_names_no_hubs_has_those_with_more_tables(tmp_path):
    spokes = atlas_with(tmp_path, [("big", ["a", "b"]), ("c", ["d"]), ("e", ["jax"])]).spokes
    assert (spokes["big"], spokes["d"], spokes["jax"][-1]) == (["a", "b"], ["c"], "e")


def test_a_users_file_can_name_its_hubs(tmp_path):
    spokes = atlas_with(tmp_path, [("big", ["My_Hub", "b"])], 'hubs = ["my.hub"]').spokes
    assert (spokes["my-hub"], spokes["big"]) == (["big"], ["b"])
