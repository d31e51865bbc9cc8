"""The project that a stack is frozen into, and what its files may say of this machine."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rlharness.commands.freeze.checkouts import top_of
from rlharness.model.package_lists import dotted
from rlharness.registries.sources import Places
from rlharness.system.privacy import (
    HIDDEN,
    server_of,
    shared_addresses,
    without_credentials,
    without_secrets,
)


@dataclass(frozen=True)
class Project:
    folder: Path  # of the matrix, with no link in it
    environment: Path
    usual: Places  # where this user's uv looks for packages

    @cached_property
    def _top(self) -> Path:
        return top_of(self.folder) or self.folder

    def holds(self, path: Path) -> bool:
        """Whether a copy of the project, or of its repository, will have this."""
        in_environment = path.is_relative_to(self.environment)
        if in_environment and not self.folder.is_relative_to(self.environment):
            return False
        return path.is_relative_to(self._top)

    def is_other_repository(self, path: Path) -> bool:
        """Whether it lies in a clone or a submodule, whose files the project does not commit."""
        return top_of(self.folder) is not None and top_of(path) not in (None, self._top)

    def is_near(self, path: Path) -> bool:
        """Whether the way there spells out no path from the root."""
        shared = Path(os.path.commonpath([self.folder, path]))
        return len(shared.parts) > (1 if shared == self._top.parent else 2)

    def relative(self, path: Path) -> str:
        return dotted(os.path.relpath(path, self.folder))

    def public(self, url: str) -> str | None:
        """The URL without its credentials. None if they are part of it, or it names the mirror."""
        bare = without_secrets(without_credentials(url))
        return bare if self._may_name(bare) else None

    def may_name_index(self, url: str) -> bool:
        """Whether a matrix can hold it, with a variable in place of any token."""
        return self._may_name(without_secrets(shared_addresses([url], [url])[url]))

    def _may_name(self, url: str) -> bool:
        is_on_mirror = server_of(url) == server_of(self.usual.indexes[-1])
        return not (HIDDEN in url or re.search(r"\s", url) or is_on_mirror)
