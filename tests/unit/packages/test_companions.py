import pytest
from packaging.version import Version

from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.sources.binaries import mismatched_companions
from rlharness.model.errors import BuildFailed
from rlharness.packages.catalogue import catalogue
from rlharness.packages.companions import companions, group_of, in_step, pair_of, pairs_among

AVAILABLE = {
    "jax": ["0.4.35", "0.4.36", "0.4.37"],
    "jaxlib": ["0.4.3", "0.4.13", "0.4.35", "0.4.36", "0.4.38", "99.0"],
    "tensorflow": ["2.7.0", "2.8.0", "2.8.4", "2.9.3"],
    "tensorflow-cpu": ["2.7.4", "2.8.0"],
    "dm-reverb": ["0.6.0", "0.6.1", "0.7.0", "0.8.0"],
    "dm-launchpad": ["0.4.1", "0.5.0"],
    "torch": ["2.0.1", "2.1.0", "2.1.2"],
    "torchvision": ["0.15.2", "0.16.0", "0.16.2"],
}
ACME = {"tensorflow": "2.8.0", "dm-reverb": "0.7.0", "dm-launchpad": "0.5.0"}


def moved_with(package, version, held):
    held = {name: Version(text) for name, text in held.items()}
    chosen = in_step(package, Version(version), held, lambda name: [*map(Version, AVAILABLE[name])])
    return {name: str(one) for name, one in chosen.items() if name != package}


@pytest.mark.parametrize(
    ("package", "version", "held", "expected"),
    [
        ("jax", "0.4.38", {"jaxlib": "0.4.36"}, {"jaxlib": "0.4.38"}),
        ("jax", "0.4.37", {"jaxlib": "0.4.38"}, {"jaxlib": "0.4.36"}),
        ("jax", "0.4.4", {}, {"jaxlib": "0.4.3"}),
        ("jax", "99.0", {}, {"jaxlib": "99.0"}),
        ("jaxlib", "0.4.36", {"jax": "0.4.35"}, {"jax": "0.4.36"}),
        ("dm-reverb", "0.7.2", ACME, {"tensorflow": "2.8.0", "dm-launchpad": "0.5.0"}),
        ("dm-reverb", "0.6.1", ACME, {"tensorflow": "2.7.0", "dm-launchpad": "0.4.1"}),
        ("dm-reverb", "0.6.1", {"tensorflow-cpu": "2.8.0"}, {"tensorflow-cpu": "2.7.4"}),
        ("tensorflow", "2.9.3", ACME, {"dm-reverb": "0.8.0"}),
        ("torch", "2.1.2", {"torchvision": "0.16.0"}, {"torchvision": "0.16.2"}),
        ("torchvision", "0.16.0", {"torch": "2.0.1"}, {"torch": "2.1.0"}),
        ("torch", "2.1.2", {}, {}),
        ("optax", "0.1.5", ACME, {}),
    ],
)
def test_companions_move_together(package, version, held, expected):
    assert moved_with(package, version, held) == expected


def test_a_release_whose_partner_is_not_to_be_had_cannot_be_installed():
    with pytest.raises(BuildFailed, match=r"jax 0\.4\.8 needs jaxlib"):
        moved_with("jax", "0.4.8", {})


def test_a_group_reaches_through_a_shared_partner():
    assert group_of("dm-launchpad", pairs_among([*ACME, "jax", "numpy"])) == set(ACME)


def test_the_catalogue_has_every_companion():
    names = {name for pair in companions().pairs for name in (pair.package, pair.partner)}
    assert names | set(companions().deleted_from_pypi) <= catalogue().keys()


@pytest.mark.parametrize(
    ("package", "version", "partner", "its_version", "fits"),
    [
        ("jax", "0.4.35", "jaxlib", "0.4.34", True),
        ("jax", "0.4.35", "jaxlib", "0.4.36", False),
        ("jax", "0.2.10", "jaxlib", "0.1.64", True),
        ("jax", "0.2.10", "jaxlib", "0.1.75", False),  # within its bounds, but nine months newer
        ("jax-cuda12-plugin", "0.4.35", "jaxlib", "0.4.34", False),
        ("dm-launchpad", "0.4.1", "tensorflow-cpu", "2.7.4", True),
    ],
)
def test_which_releases_fit(package, version, partner, its_version, fits):
    assert pair_of(package, partner).accepts(Version(version), Version(its_version)) is fits


@pytest.mark.parametrize(
    ("torch", "torchvision", "fixes"),
    [
        ("2.1.2+cpu", "0.15.2+cpu", [["torch==2.0.1", "torchvision==0.16.2"]]),
        ("2.1.2+cpu", "0.16.2+cpu", []),
        ("2.1.2", "0.16.1", []),  # as conda-forge pairs them
    ],
)
def test_doctor_finds_a_torchvision_for_another_torch(torch, torchvision, fixes):
    installed = Installation.of({"torch": torch, "torchvision": torchvision}, "3.10")
    assert [finding.fix for finding in mismatched_companions(installed)] == fixes
