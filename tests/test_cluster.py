"""A real Dask scheduler and workers, on loopback."""

import json
import runpy
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import zarr
from pictures import ROOT, noisy, save

import ungrain
from ungrain.model import bundled

# A worker that lacks ungrain, and one that has a file system of its own.
WITHOUT_UNGRAIN = "import sys; sys.modules['ungrain'] = None"
ELSEWHERE = "import genericpath as g; g.exists = lambda path, real=g.exists: 'shoot' not in str(path) and real(path)"


class Cluster(ExitStack):
    def start(self, folder):
        self.folder, self.file = folder, folder / "scheduler.json"
        self.dask("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", self.file)
        wait_for(lambda: self.file.exists() and self.file.read_text().rstrip().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]
        return self

    def dask(self, *arguments):
        line = [sys.executable, "-m", "dask", *map(str, arguments), "--host", "127.0.0.1", "--no-dashboard"]
        process = self.enter_context(subprocess.Popen(line, cwd=self.folder, stderr=subprocess.DEVNULL))
        self.callback(process.kill)
        return process

    def workers(self, count, *more):
        from distributed import Client

        options = ["--nthreads", 1, "--no-nanny", "--dashboard-address", "127.0.0.1:0", *more]
        started = [self.dask("worker", self.address, *options) for _ in range(count)]
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=60)
        return started


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def ungrain_process(*arguments):
    line = [sys.executable, "-m", "ungrain", "denoise", *map(str, arguments)]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def cluster(tmp_path_factory):
    with Cluster() as stack:
        yield stack.start(tmp_path_factory.mktemp("cluster"))


def test_every_file_comes_out_as_it_does_locally_though_a_worker_is_killed(cluster, command):
    for number in range(24):
        save(Path(f"shoot/{number % 2}/{number}.png"), noisy(*(420, 500) if number < 2 else (160, 200), seed=number))
    Path("shoot/bad.jpg").write_bytes(b"\xff\xd8\xff")
    Path("mine.onnx").write_bytes(bundled()["photo"].read_bytes())
    options = ("--model", "mine.onnx", "--strength", 0.8, "--threads", 2)
    victim, _ = cluster.workers(2)

    with ungrain_process("shoot", "-o", "out", "--scheduler", cluster.address, *options) as run:
        first = run.stdout.readline()
        victim.kill()
        assert first.startswith("out/") and len(list(Path("out").rglob("*.png"))) < 24
        errors = run.communicate(timeout=120)[1]
    assert run.returncode == 1 and "shoot/bad.jpg" in errors and "1 failed" in errors and "Traceback" not in errors

    command("denoise", "shoot", "-o", "local", *options)
    made, local = ({p.relative_to(top): p.read_bytes() for p in Path(top).rglob("*.*")} for top in ("out", "local"))
    assert len(made) == 24 and made == local
    with ungrain_process("shoot", "-o", "out", "--scheduler", cluster.address, *options) as again:
        assert "24 already done" in again.communicate(timeout=60)[1]


@pytest.mark.parametrize(("preload", "message"), [(WITHOUT_UNGRAIN, "has no ungrain"), (ELSEWHERE, "cannot see shoot")])
def test_an_unfit_worker_is_named(cluster, command, preload, message):
    save(Path("shoot/a.png"))
    (cluster.folder / "unfit.py").write_text(preload)
    cluster.workers(1, "--preload", "unfit.py")
    with ungrain_process("shoot", "--scheduler", cluster.address) as run:
        errors = run.communicate(timeout=60)[1]
    assert run.returncode == 1 and "the worker tcp://127.0.0.1" in errors and message in errors
    assert list(Path("shoot").iterdir()) == [Path("shoot/a.png")]


def test_an_unreachable_scheduler_is_named(command):
    save(Path("a.png"))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with ungrain_process("a.png", "--scheduler", f"tcp://127.0.0.1:{unused.getsockname()[1]}") as run:
            errors = run.communicate(timeout=60)[1]
    assert run.returncode == 1 and errors.startswith("ungrain: cannot reach") and errors.count("\n") == 1


def test_the_dask_array_example(tmp_path, monkeypatch):
    stack = np.stack([noisy(seed=seed)[..., 1] for seed in range(4)])
    zarr.create_array(tmp_path / "noisy.zarr", data=stack, chunks=(2, 64, 64))
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "noisy.zarr"), str(tmp_path / "clean.zarr")])
    runpy.run_path(ROOT / "examples/dask_array.py")
    expected = ungrain.denoise(stack[2:], channel_axis=None)
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "clean.zarr")[2:], expected)
