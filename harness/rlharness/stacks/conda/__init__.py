"""Interpreters, and builds that PyPI has deleted, from conda-forge."""

from rlharness.stacks.conda.access import CHANNEL, channel
from rlharness.stacks.conda.link import install, installing
from rlharness.stacks.conda.query import builds, solve

__all__ = ["CHANNEL", "builds", "channel", "install", "installing", "solve"]
