"""Many jobs on this machine. Several files are open at once, so decoding and encoding overlap with inference."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from ungrain import atomic, files
from ungrain.batch.plan import Job, Outcome
from ungrain.denoiser import Progress
from ungrain.errors import Stopped

_PIXELS_IN_FLIGHT = 80_000_000  # a picture larger than this has the machine to itself
_UNKNOWN_PIXELS = 30_000_000  # stands for a RAW or HEIC file's, and so on


def run(
    jobs: Sequence[Job], do: Callable[..., Outcome], *, threads: int, progress: Progress
) -> Generator[Outcome, None, None]:
    """Each job's outcome as it ends. `progress` gets each further part of a file that is done."""
    atomic.sweep(path for job in jobs for path in (job.target, *job.map_targets))
    stopping = threading.Event()

    def tracked(job: Job) -> Outcome:
        left = 1.0

        def advance(share: float) -> None:
            nonlocal left
            if stopping.is_set():
                raise Stopped
            progress(min(share, left))
            left = max(0, left - share)

        outcome = do(job, progress=advance)
        progress(left)
        return outcome

    running: dict[Future[Outcome], int] = {}

    def finish_some() -> Iterator[Outcome]:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            del running[future]
            yield future.result()

    with ThreadPoolExecutor(threads + 1) as pool:
        try:
            for job in jobs:
                pixels = files.pixel_count(job.source) or _UNKNOWN_PIXELS
                while running and (len(running) > threads or sum(running.values()) + pixels > _PIXELS_IN_FLIGHT):
                    yield from finish_some()
                running[pool.submit(tracked, job)] = pixels
            while running:
                yield from finish_some()
        finally:
            stopping.set()
