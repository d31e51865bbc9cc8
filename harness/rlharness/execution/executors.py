"""Choosing where jobs run."""

import os
from contextlib import AbstractContextManager
from importlib.util import find_spec

from rlharness.environments.cached import cached_environment
from rlharness.execution.job import Executor
from rlharness.execution.local import Environment, local_executor
from rlharness.model.errors import BadInput
from rlharness.model.targets import OWN, Placement


def open_executor(
    where: Placement, jobs: int | None, environment: Environment = cached_environment
) -> AbstractContextManager[Executor]:
    """`environment` is how a cluster's nodes build a lock."""
    if not where.on_ray:
        return local_executor(jobs)
    if find_spec("ray") is None:
        raise BadInput('--executor ray needs Ray: in rlharness\'s folder, `pip install ".[ray]"`')
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if (address := where.address or os.environ.get("RAY_ADDRESS") or OWN) == OWN:
        # On any system this keeps Ray to the loopback. It is read when Ray is imported.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    from rlharness.execution.cluster.driver import ray_executor

    return ray_executor(address, jobs, environment)
