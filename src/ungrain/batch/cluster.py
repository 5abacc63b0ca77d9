"""Many jobs on a Dask cluster whose workers share this machine's files. Each job runs the code of a local one."""

import logging
import os
import pkgutil
import tempfile
import time
import warnings
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import distributed

from ungrain import __version__, atomic
from ungrain.batch.denoising import Denoising
from ungrain.batch.job import do
from ungrain.batch.plan import Job, Outcome
from ungrain.denoiser import Denoiser, Progress
from ungrain.errors import UngrainError, cause

_CONNECTING, _WITHOUT_WORKERS = 5, 30  # seconds of patience
_JOBS_A_THREAD = 8  # in the scheduler's hands at once


@dataclass
class _Station(distributed.WorkerPlugin):
    """The model and the settings. Each worker gets them once, a late or restarted one too."""

    model: tuple[str, bytes] | None  # a file's name and content; None for the bundled default
    digest: str
    options: dict[str, str]
    settings: dict[str, Any]
    overwrite: bool

    def setup(self, worker: distributed.Worker) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, self.model[0]) if self.model else None
            if path and self.model:
                path.write_bytes(self.model[1])
            denoiser = Denoiser(path, threads=worker.state.nthreads, **self.options)
        if denoiser.digest != self.digest:
            raise UngrainError(f"the worker {worker.address} has other bundled models: install the same ungrain there")
        self.task = Denoising(denoiser, **self.settings)


def _do(station_name: str, job: Job) -> Outcome:
    station: Any = distributed.get_worker().plugins[station_name]
    return do(job, station.task, lambda _: None, overwrite=station.overwrite, done="denoised")


def run(
    address: str, jobs: Sequence[Job], task: Denoising, *, overwrite: bool, progress: Progress
) -> Generator[Outcome, None, None]:
    """Each job's outcome as it ends."""
    if not jobs:
        return
    with ExitStack() as stack:
        client = stack.enter_context(_connect(address))
        _check(client, jobs)
        name, denoiser = f"ungrain-{os.urandom(6).hex()}", task.denoiser
        model = None if denoiser.chooses else (f"{denoiser.name}.onnx", denoiser.model.onnx)
        # Tiles are cut as they would be here, so that the outputs are a local run's to the last bit.
        settings = {key: value for key, value in vars(task).items() if key != "denoiser"} | {
            "cores": denoiser.model.threads
        }
        stack.callback(lambda: client.status == "running" and client.unregister_worker_plugin(name))
        client.register_plugin(_Station(model, denoiser.digest, denoiser.options, settings, overwrite), name)
        for outcome in _outcomes(client, name, jobs):
            progress(1)
            yield outcome
        atomic.sweep(path for job in jobs for path in (job.target, *job.map_targets))  # what killed workers left


def _connect(address: str) -> distributed.Client:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # every fault comes back as an error of its own
    try:
        with warnings.catch_warnings(action="ignore", category=distributed.versions.VersionMismatchWarning):
            return distributed.Client(address, timeout=_CONNECTING, set_as_default=False)
    except (OSError, ValueError, AssertionError) as error:
        raise UngrainError(f"cannot reach a Dask scheduler at {address}: {error}") from error


def _check(client: distributed.Client, jobs: Sequence[Job]) -> None:
    """Only the standard library's functions are sent, since ungrain may be what is missing."""
    try:
        client.wait_for_workers(1, timeout=_CONNECTING)
    except TimeoutError as error:
        raise UngrainError(
            f"the scheduler has no workers: start some with  dask worker {client.scheduler.address}"
        ) from error
    versions = client.run(pkgutil.resolve_name, "ungrain:__version__", on_error="return")
    try:
        versions["the scheduler"] = client.run_on_scheduler(pkgutil.resolve_name, "ungrain:__version__")
    except ImportError:
        versions["the scheduler"] = None
    for place, version in versions.items():
        if version != __version__:
            found = f"ungrain {version}" if isinstance(version, str) else "no ungrain"
            raise UngrainError(
                f"{place.replace('tcp:', 'the worker tcp:')} has {found}: install ungrain {__version__} there"
            )

    folder = jobs[0].target.absolute().parent
    folder.mkdir(parents=True, exist_ok=True)
    # A worker may have a folder of its own under the same name, so it is asked for a file that is new.
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".ungrain-") as probe:
        sources = {str(job.source.absolute()): job.source for job in (jobs[0], jobs[-1])}
        for path, shown in (sources | {probe.name: folder}).items():
            for worker, seen in client.run(os.path.exists, path).items():
                if not seen:
                    raise UngrainError(
                        f"the worker {worker} cannot see {shown}: it must be on a file system that all share"
                    )


def _outcomes(client: distributed.Client, station_name: str, jobs: Sequence[Job]) -> Generator[Outcome, None, None]:
    waiting, running = iter(jobs), dict[distributed.Future, Job]()
    ended: SimpleQueue[distributed.Future] = SimpleQueue()
    window, counted_at, staffed_at = 0, 0.0, time.monotonic()
    while True:
        if (now := time.monotonic()) - counted_at > 2:
            if client.status != "running":
                raise UngrainError("the scheduler has gone; the same command goes on from here")
            threads, counted_at = sum(client.nthreads().values()), now
            if threads:
                window, staffed_at = _JOBS_A_THREAD * threads, now
            elif now - staffed_at > _WITHOUT_WORKERS:
                raise UngrainError("every worker has gone; the same command goes on from here")
        if len(running) <= window // 2 and (more := list(islice(waiting, window - len(running)))):
            sent = [replace(job, source=job.source.absolute(), target=job.target.absolute()) for job in more]
            for future, job in zip(client.map(_do, [station_name] * len(sent), sent, pure=False), more, strict=True):
                running[future] = job
                future.add_done_callback(ended.put)
        if not running and window:
            return
        try:
            future = ended.get(timeout=1)
        except Empty:
            continue
        job = running.pop(future)
        try:
            outcome = future.result()
            yield replace(outcome, source=job.source, target=outcome.target and job.target)
        except distributed.KilledWorker:
            yield Outcome(job.source, None, "failed", ["every worker that took this file died"])
        except Exception as error:
            yield Outcome(job.source, None, "failed", [cause(error)])
