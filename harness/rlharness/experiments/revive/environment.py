"""Running each attempt in the folder that is delivered, so that what is delivered has worked."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from rlharness.environments.existing import inspect_interpreter
from rlharness.environments.standalone import create_environment
from rlharness.execution.evidence import Evidence
from rlharness.execution.job import Job
from rlharness.execution.local import LocalExecutor, record_error, start_evidence
from rlharness.execution.log import RunLog
from rlharness.model.errors import HarnessError
from rlharness.model.interpreter import LOADER_FOLDER
from rlharness.model.progress import Progress, silent


@dataclass(frozen=True)
class FolderExecutor:
    """An executor that builds each job's environment afresh in `folder`, and leaves it there."""

    folder: Path
    capacity: int = 1

    def run(self, job: Job, log: Path, progress: Progress = silent) -> Evidence:
        assert job.lock and job.sources
        shutil.rmtree(self.folder, ignore_errors=True)
        try:
            create_environment(job.lock, job.sources, self.folder, progress)
        except (HarnessError, OSError) as error:
            evidence = start_evidence(job.smoke, job.target, job.project, job.sources)
            with RunLog(log, evidence.scrub) as output:
                record_error(error, evidence, output)
            return evidence
        variables = {"LD_LIBRARY_PATH": str(self.folder / LOADER_FOLDER)}
        interpreter = inspect_interpreter(self.folder, variables=variables)
        return LocalExecutor().run(replace(job, interpreter=interpreter), log, progress)
