"""Two one-core Dask workers on loopback against a local run on two cores, and the scheduler's cost for each file."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
from common import command, copies, row, table
from distributed import Client


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def dask(*arguments: str) -> psutil.Process:
            quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            line = [sys.executable, "-m", "dask", *arguments, *quiet, "--scheduler-file", "dask.json"]
            process = stack.enter_context(subprocess.Popen(line, cwd=folder, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return psutil.Process(process.pid)

        scheduler = dask("scheduler", "--port", "0")
        for _ in range(2):
            dask("worker", "--nthreads", "1", "--no-nanny")
        time.sleep(3)
        address = json.loads((folder / "dask.json").read_text())["address"]
        with Client(address) as client:
            client.wait_for_workers(2)

        table(["Files", "Local, seconds", "Cluster, seconds", "Share of the local rate", "Scheduler's CPU, ms a file"])
        for count, megapixels in ((16, 12), (10_000, 0.001)):
            pictures = copies(folder / f"in{count}", megapixels, count)
            local = command("denoise", pictures, "-o", folder / f"local{count}", "--threads", 2)[0]
            before = sum(scheduler.cpu_times()[:2])
            spread = command("denoise", pictures, "-o", folder / f"out{count}", "--scheduler", address)[0]
            cost = 1000 * (sum(scheduler.cpu_times()[:2]) - before) / count
            row(f"{count} of {megapixels} MP", f"{local:.1f}", f"{spread:.1f}", f"{local / spread:.0%}", f"{cost:.2f}")


if __name__ == "__main__":
    main()
