"""NVIDIA's cards, by compute capability, and which of them a build has code for."""

from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct

CAPABILITY = r"[1-9]\d?\.\d"
Capability = Annotated[str, Meta(pattern=rf"^{CAPABILITY}\Z")]

CARD_NAMES = {
    "3.5": "K40",
    "3.7": "K80",
    "5.0": "Maxwell",
    "6.0": "P100",
    "6.1": "GTX 1080",
    "7.0": "V100",
    "7.5": "T4",
    "8.0": "A100",
    "8.6": "RTX 3090",
    "8.9": "RTX 4090",
    "9.0": "H100",
    "10.0": "B200",
    "12.0": "RTX 5090",
}
FRAMEWORK_TITLES = {"jax": "JAX", "torch": "PyTorch", "tensorflow": "TensorFlow"}
DRY_RUN = "dry-run"  # the reason why such a cell is `not-run`
USUAL_CARDS = ("7.5", "8.0", "9.0", "10.0", "12.0")  # every dry run answers for these


def generation(card: str) -> int:
    return int(card.partition(".")[0])


def in_order(cards: Iterable[str]) -> list[str]:
    return sorted(set(cards), key=float)


def card_title(card: str) -> str:
    return f"{card} ({CARD_NAMES[card]})" if card in CARD_NAMES else card


class CardCode(Struct, kw_only=True, omit_defaults=True):
    """The cards that a library holds code for, or that a compiler can write it for."""

    kernels: list[Capability] = []  # each also runs on the later cards of its generation
    ptx: Capability | None = None  # the driver can compile this for that card and all later ones

    def has_kernels(self, card: str) -> bool:
        return any(
            generation(built) == generation(card) and float(built) <= float(card)
            for built in self.kernels
        )

    def serves(self, card: str) -> bool:
        return self.has_kernels(card) or (self.ptx is not None and float(self.ptx) <= float(card))

    @property
    def oldest(self) -> str | None:
        return min(filter(None, [*self.kernels, self.ptx]), key=float, default=None)

    @property
    def newest(self) -> str | None:
        """None if PTX leaves it open."""
        return None if self.ptx else max(self.kernels, key=float, default=None)

    @property
    def extent(self) -> str:
        return _range_in_words(self.oldest, self.newest)


class DryRun(Struct, kw_only=True):
    """What was shown of a CUDA cell without a GPU."""

    passed: bool
    problems: list[str] = []
    frameworks: list[str] = []  # those whose CUDA was checked
    loaded: dict[str, str] = {}  # the version of each library
    ptxas: str | None = None  # its version
    update: str | None = None  # the name of the JAX program that was compiled
    compiled_for: list[Capability] = []  # that program was, or the build's own kernels
    ptx_for: list[Capability] = []  # for these the driver would have to compile PTX
    oldest_card: Capability | None = None
    newest_card: Capability | None = None  # None if PTX leaves it open
    code: dict[str, CardCode] = {}  # of each package that limits the cards
    on_cpu: Literal["pass", "fail", "known-bad", "fixed", "not-run"] = "not-run"

    @property
    def cards(self) -> str:
        return _range_in_words(self.oldest_card, self.newest_card)


def _range_in_words(oldest: str | None, newest: str | None) -> str:
    if oldest is None:
        return ""
    return f"{oldest} to {newest}" if newest else f"{oldest} and newer"


def common_range(codes: Iterable[CardCode]) -> tuple[str | None, str | None]:
    """The oldest and the newest card that all of them serve. None is no limit."""
    ends = [(code.oldest, code.newest) for code in codes]
    return (
        max(filter(None, (oldest for oldest, _ in ends)), key=float, default=None),
        min(filter(None, (newest for _, newest in ends)), key=float, default=None),
    )
