"""Playing jobs on joblib's workers."""

import os
import warnings
from collections.abc import Sequence

from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky import get_reusable_executor

from tidegauge.pipeline.playing.jobs import Job
from tidegauge.pipeline.playing.lifetime import follow
from tidegauge.pipeline.playing.status import Status
from tidegauge.pipeline.playing.worker import play_job


def play_jobs(jobs: Sequence[Job], workers: int) -> Status:
    """With one worker, jobs are played in this process."""
    if workers == 1:
        return sum(map(play_job, jobs), Status())
    threads = max(1, cpu_count() // min(workers, len(jobs)))
    # loky takes a loaded model for a leak, and retires its worker between jobs, which loses nothing.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    with parallel_config("loky", inner_max_num_threads=threads, initializer=follow, initargs=(os.getpid(),)):
        # joblib would play a pool of one in this process, out of reach of the thread limit and of a kill.
        parallel = Parallel(n_jobs=max(2, min(workers, len(jobs))), batch_size=1, pre_dispatch="all")
        statuses = parallel(delayed(play_job)(job) for job in jobs)
    # Idle workers would keep their models loaded, and an old environment, for the next sweep.
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)
    return sum(statuses, Status())
