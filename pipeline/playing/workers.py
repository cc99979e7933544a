"""Playing jobs on joblib's workers: forks of this process where it has made some, or else loky's."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky import get_reusable_executor

from tidegauge.pipeline.planning.cell import Order
from tidegauge.pipeline.planning.components import get_object
from tidegauge.pipeline.planning.settings import SweepOptions, split
from tidegauge.pipeline.playing.forked_backend import ForkedBackend
from tidegauge.pipeline.playing.forks import Forks
from tidegauge.pipeline.playing.jobs import Job
from tidegauge.pipeline.playing.lifetime import follow
from tidegauge.pipeline.playing.status import Status
from tidegauge.pipeline.playing.worker import play_job

# More are not started before the jobs are counted: there may be few.
MOST_FORKED = 32


@contextmanager
def forked_workers(order: Order) -> Iterator[Forks | None]:
    """To be entered before any part is built, and so before the user's code can open or start anything."""
    options, _ = split(SweepOptions, order.cells[0].config)
    if options.dry_run or options.scheduler or not 1 < options.workers <= MOST_FORKED:
        yield None
        return
    for target in order.targets(ours=True):
        with suppress(Exception):  # Planning says what is wrong.
            get_object(target)
    with Forks(options.workers) as forks:
        yield forks


def play_jobs(jobs: Sequence[Job], workers: int, forks: Forks | None = None) -> Status:
    """With one worker, jobs are played in this process. `forks` are used up."""
    if workers == 1:
        return sum(map(play_job, jobs), Status())
    if forks:
        with forks:
            return _play_on(ForkedBackend(forks), workers, jobs)
    # loky takes a loaded model for a leak, and retires its worker between jobs, which loses nothing.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    # joblib would play a pool of one in this process, out of reach of a kill.
    size = max(2, min(workers, len(jobs)))
    status = _play_on("loky", size, jobs, initializer=follow, initargs=(os.getpid(),))
    # Idle workers would keep their models loaded, and an old environment, for the next sweep.
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)
    return status


def _play_on(backend: object, size: int, jobs: Sequence[Job], **options: object) -> Status:
    with parallel_config(backend, inner_max_num_threads=max(1, cpu_count() // size), **options):
        # A job that waited in a pipe could block the exit after its worker was killed.
        parallel = Parallel(size, batch_size=1, pre_dispatch="n_jobs")
        return sum(parallel(map(delayed(play_job), jobs)), Status())
