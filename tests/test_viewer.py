"""The viewer's server as a process of its own, and its page in headless Chromium."""

import http.client
import io
import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import tifffile
from pictures import load, noisy, save
from PIL import Image, ImageOps
from playwright.sync_api import expect, sync_playwright

import ungrain
from ungrain import heatmap

ODD_NAME = "a <img src=x onerror=alert(1)> 'é.png"


@contextmanager
def serving(folder, *arguments):
    (folder / "temporary").mkdir()
    line = [sys.executable, "-m", "ungrain", "view", "--no-browser", *arguments]
    environment = os.environ | {"TMPDIR": str(folder / "temporary")}
    with subprocess.Popen(line, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


def ask(address, path, method="GET", body=None, **headers):
    url = urlsplit(address)
    with closing(http.client.HTTPConnection(url.netloc)) as connection:
        names = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, path if path.startswith("/") else url.path + path, body, names)
        response = connection.getresponse()
        return response.status, response.read()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewer")
    save(folder / "in" / ODD_NAME, noisy(300, 400, sigma=20))
    (folder / "in/bad.jpg").write_bytes(b"not a picture")
    exif = Image.Exif()
    exif[274] = 6
    save(folder / "in/sideways.jpg", noisy(200, 300), exif=exif)
    Image.fromarray(noisy(64, 96)).convert("CMYK").save(folder / "in/print.tif")
    counts = np.random.default_rng(0).poisson(np.array([100, 100, 130])[:, None, None], (3, 300, 400))
    tifffile.imwrite(folder / "in/stack.tif", counts.astype("u2"), photometric="minisblack")
    (folder / "secret.txt").write_text("secret")
    return folder


@pytest.fixture(scope="module")
def address(folder):
    with serving(folder, "in") as (_, address):
        yield address


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@pytest.fixture
def page(browser, address):
    with browser.new_page(viewport={"width": 890, "height": 640}) as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.goto(address)
        settled(page, "400 × 300")  # noqa: RUF001
        yield page
        assert not faults


def settled(page, facts):
    expect(page.locator("#facts")).to_contain_text(facts, timeout=30_000)
    expect(page.locator("#progress")).to_be_hidden(timeout=30_000)


def on_screen(page, height=300, width=400):
    """The pixels where the picture lies, at 100% in the middle of its 600 x 640 pane."""
    page.wait_for_timeout(250)
    clip = {"x": 300 - width / 2, "y": 320 - height / 2, "width": width, "height": height}
    return load(io.BytesIO(page.screenshot(clip=clip)))[..., :3].astype(int)


def test_before_and_after_are_the_real_pixels_and_sliders_need_no_server(page, folder):
    picture = load(folder / "in" / ODD_NAME)
    shown = on_screen(page)
    np.testing.assert_array_equal(shown[:, :170], picture[:, :170])
    assert abs(shown - ungrain.denoise(picture))[:, 230:].max() <= 1

    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.locator("#strength").fill("30")
    page.locator("#divider").press("Home")
    assert abs(on_screen(page) - ungrain.denoise(picture, strength=0.3, chroma=1)).mean() < 0.5
    assert all("/command" in url for url in asked)


def test_save_gives_the_file_of_the_command_shown(page, folder, command):
    page.locator("#strength").press("ArrowLeft")
    page.locator("#model").select_option(label="gaussian")
    expect(page.locator("#command")).to_contain_text("--model gaussian --strength 0.99 --chroma 1")
    with page.expect_download() as download:
        page.locator("#picture").press("s")
    shutil.copytree(folder / "in", "in")
    written = command(*shlex.split(page.locator("#command").inner_text())[1:])[1].strip()
    assert Path(written).read_bytes() == download.value.path().read_bytes()


def test_the_other_views_from_the_keyboard(page, folder, denoiser):
    page.keyboard.press("2")
    removed = on_screen(page)
    assert abs(removed.mean() - 128) < 5 and removed.std() > 50
    tops, result = [], denoiser.run(load(folder / "in" / ODD_NAME))
    for key, values in (("3", result.sigma), ("4", result.error)):
        page.keyboard.press(key)
        shown = on_screen(page)
        tops.append(float(page.locator("#high").inner_text()))
        expected = heatmap.colours(np.sqrt(np.square(values).mean(2)), tops[-1])
        assert abs(shown - expected).mean() < 6 and page.locator("#scale").is_visible()
    assert 19 < tops[0] < 27 and tops[1] < tops[0]
    page.keyboard.press("+")
    expect(page.locator("#percent")).to_have_text("200%")


def test_a_bad_file_is_named_and_the_page_goes_on(page, folder):
    page.locator("#file").select_option(label="in/bad.jpg")
    expect(page.locator("#message")).to_contain_text("in/bad.jpg: the content is not a picture")
    page.locator("#file").select_option(label="in/sideways.jpg")
    settled(page, "JPEG")
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO((folder / "in/sideways.jpg").read_bytes()))))
    assert abs(on_screen(page, 300, 200) - upright)[:, :70].max() <= 1
    page.locator("#file").select_option(label="in/print.tif")
    settled(page, "CMYK")
    assert abs(on_screen(page, 64, 96) - noisy(64, 96))[:, :18].max() <= 1
    expect(page.locator("#message")).to_be_hidden()


def test_a_stack_has_a_plane_slider_and_a_stretch(page):
    page.locator("#file").select_option(label="in/stack.tif")
    settled(page, "16-bit grey")
    first = on_screen(page)
    assert page.locator("#stretch").is_checked() and first[:, :170].std() > 4 * first[:, 230:].std() > 0
    page.locator("#plane").press("End")
    expect(page.locator("#plane-value")).to_have_text("3 of 3")
    page.locator("#stretch").uncheck()
    settled(page, "grey")
    assert on_screen(page)[:, 230:].mean() == pytest.approx(130, abs=2)


def test_a_file_can_be_dropped(page, tmp_path):
    data = list(save(tmp_path / "a.png", noisy(40, 50)).read_bytes())
    page.evaluate(
        """(data) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(data)], "dropped.png"));
            dispatchEvent(new DragEvent("drop", { dataTransfer }));
        }""",
        data,
    )
    settled(page, "50 × 40")  # noqa: RUF001
    expect(page.locator("#command")).to_have_text("ungrain denoise dropped.png")


def test_only_the_page_itself_is_answered(address):
    assert address.startswith("http://127.0.0.1:") and ask(address, "listing")[0] == 200
    assert ask(address, "/listing")[0] == ask(address, "/guess/listing")[0] == 403
    assert ask(address, "listing", Host="elsewhere.example")[0] == 403
    assert ask(address, "open?file=0&plane=0&model=0", "POST", Origin="http://elsewhere.example")[0] == 403


@pytest.mark.parametrize(
    ("method", "path"),
    [("GET", "../secret.txt"), ("GET", "%2e%2e/app.py"), ("GET", "saved/99"), ("GET", "tile/0/picture/0/0/0")]
    + [("POST", f"open?file={file}&plane=0&model=0") for file in ("../secret.txt", -1, 99)],
)
def test_nothing_else_can_be_read(address, method, path):
    assert 400 <= ask(address, path, method)[0] < 500


def test_an_upload_is_limited(address):
    assert ask(address, "upload?name=a.png", "PUT", Content_Length=str(3 << 30))[0] == 413


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_clears_up(tmp_path, stop):
    with serving(tmp_path) as (process, address):
        assert ask(address, "upload?name=../../a.png", "PUT", b"x")[0] == 200
        (upload,) = tmp_path.rglob("a.png")
        assert upload.is_relative_to(next((tmp_path / "temporary").iterdir()))
        process.send_signal(stop)
        assert process.wait(20) == 0
    assert not list((tmp_path / "temporary").iterdir())
