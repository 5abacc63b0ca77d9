"""How soon the viewer shows denoised pixels of a 24 MP photograph, in headless Chromium; and its screenshot."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import EXAMPLE, photograph, row, table
from PIL import Image
from playwright.sync_api import Page, sync_playwright

# Whether a tile in the middle of the screen holds denoised pixels that differ from its noisy ones.
SHOWS_RESULT = """() => [...document.querySelectorAll("#picture .leaflet-layer:first-child canvas")].some((tile) => {
    const { left, top } = tile.getBoundingClientRect();
    const near = Math.hypot(left - 400, top - 300) < 300;
    return near && tile.bytes?.subarray(0, 6000).some((value, i) => i % 6 < 3 && value !== tile.bytes[i + 3]);
})"""


def timed(page: Page, picture: Path, screenshot: Path | None = None) -> list[float]:
    """Seconds from typing the command to the first denoised pixels on screen, and to the last."""
    line, started = [sys.executable, "-m", "ungrain", "view", "--no-browser", picture.name], time.perf_counter()
    with subprocess.Popen(
        line, cwd=picture.parent, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            page.goto(server.stdout.readline())
            page.wait_for_function(SHOWS_RESULT, polling=30)
            first = time.perf_counter() - started
            page.locator("#progress").wait_for(state="hidden", timeout=120_000)
            seconds = [first, time.perf_counter() - started]
            if screenshot:
                page.keyboard.press("+")
                page.wait_for_timeout(500)
                page.mouse.move(300, 200)
                page.mouse.down()
                page.mouse.move(345, 480, steps=5)
                page.wait_for_timeout(300)
                page.mouse.up()
                page.wait_for_timeout(300)
                page.screenshot(path=screenshot, quality=92)
            return seconds
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshot", type=Path, help="also write one of the example, as JPEG")
    options = parser.parse_args()
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport={"width": 1280, "height": 720}, bypass_csp=True
        )
        Image.fromarray(photograph(24)).save(picture := Path(folder, "large.jpg"), quality=95)
        table(["Run", "First denoised pixels, seconds", "Whole picture"])
        for run in (1, 2, 3):
            row(run, *(f"{seconds:.2f}" for seconds in timed(page, picture)))
        if options.screenshot:
            timed(page, EXAMPLE, options.screenshot)


if __name__ == "__main__":
    main()
