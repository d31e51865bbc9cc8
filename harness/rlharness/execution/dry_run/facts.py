"""What the checks of a dry run saw. It is a part of a job's evidence."""

from msgspec import Struct

from rlharness.model.cards import CardCode


class Build(Struct, kw_only=True):
    """What a framework says of itself, and where it finds its compiler."""

    error: str | None = None  # it could not be asked
    cuda: str | None = None  # the releases that it was built for; None in a build for the CPU
    cudnn: str | None = None
    refusal: str | None = None  # by its own check of the libraries
    binary: str | None = None
    targets: list[str] = []
    unloadable: dict[str, str] = {}  # the loader's error for each file
    ptxas: str | None = None
    ptxas_version: str | None = None
    ptxas_targets: list[str] = []
    libdevice: str | None = None


class Library(Struct, kw_only=True):
    name: str
    path: str
    version: str | None = None


class Observed(Struct, kw_only=True):
    builds: dict[str, Build] = {}
    libraries: list[Library] = []
    update: str | None = None  # the name of the JAX program that was compiled
    compiled: dict[str, str | None] = {}  # for each card that was tried, the error if any
    is_complete: bool = False
    # The harness adds the rest.
    prefix: str = ""
    cards: list[str] = []  # those that it must serve
    code: dict[str, CardCode] = {}  # by the pin of its package, or else by its file's name
    dropped: dict[str, str] = {}  # those of `cards` that a package's makers call too old
    compilers: list[str] = []  # the programs that really compiled
    unsaved: str | None = None  # why JAX's update could not be taken from the training
    ending: str | None = None  # of checks that did not complete
