"""Running jobs on threads or on a cluster, in order, with a bounded number in flight."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from casekin.errors import CasekinError
from casekin.progress import Progress

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_IN_FLIGHT_PER_WORKER = 4
_SMALL_JOBS_AT_A_TIME = 64


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int

    def map(self, work: Callable[[Job], Outcome], jobs: Iterable[Job]) -> Iterator[Outcome]:
        """Outcomes come in the order of the jobs, so an index never depends on timing."""
        pending: deque[Future[Outcome]] = deque()
        try:
            for job in jobs:
                pending.append(self.executor.submit(work, job))
                if len(pending) >= _IN_FLIGHT_PER_WORKER * self.count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()

    def map_small(
        self, work: Callable[[Job], Outcome], jobs: Sequence[Job], stage: str, progress: Progress
    ) -> Iterator[Outcome]:
        """Like `map`, for jobs so quick that they travel in batches."""
        size = max(1, min(_SMALL_JOBS_AT_A_TIME, len(jobs) // self.count))
        batches = ((work, jobs[start : start + size]) for start in range(0, len(jobs), size))
        with progress.stage(stage, len(jobs)) as advance:
            for outcomes in self.map(_each, batches):
                yield from outcomes
                advance(len(outcomes))


@contextmanager
def local_workers(jobs: int | None) -> Iterator[Workers]:
    """Threads will do: decoders, kernels and the encoder all release the GIL."""
    if jobs is not None and jobs < 1:
        raise CasekinError(f"--jobs must be 1 or more, not {jobs}.")
    count = jobs or cores()
    executor = ThreadPoolExecutor(count, thread_name_prefix="casekin")
    try:
        yield Workers(executor, count)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def cores() -> int:
    """The cores that this process may use, which on a shared server are not all."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _each(batch: tuple[Callable[[Job], Outcome], Sequence[Job]]) -> list[Outcome]:
    work, jobs = batch
    return [work(job) for job in jobs]
