import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from pictures import clean, noisy, psnr, save

import ungrain
from ungrain import networks
from ungrain.errors import UsageError
from ungrain.model import bundled
from ungrain.training import export, library, loop, recipe, revival, scenes
from ungrain.training.batches import Sampler

CPU = torch.device("cpu")
TINY = """
bfloat16 = false
[network]
widths = [16, 16]
down = [1, 0]
up = [0]
[budget]
steps = 24
[batch]
size = 4
side = 32
[optimiser]
rate = 6e-3
warmup = 5
[[data]]
clean = "clean"
noisy = "noisy"
"""


@pytest.fixture
def folder(tmp_path):
    for number in range(3):
        save(tmp_path / f"noisy/{number}.png", noisy(sigma=25, seed=number))
        save(tmp_path / f"clean/{number}.tif", clean())
    (tmp_path / "tiny.toml").write_text(TINY)
    return tmp_path


def fit(folder, run, *settings, spoil=lambda step, patches: patches):
    chosen = recipe.load(folder / "tiny.toml", settings)
    torch.manual_seed(0)
    network = networks.build(**chosen.network.model_dump(exclude_none=True))
    sampler = Sampler(chosen.data, chosen, folder, 3)
    validation, batch = [sampler.batch(10**6, range(4), CPU)], sampler.batch
    sampler.batch = lambda step, *rest: spoil(step, batch(step, *rest))
    return network, *loop.fit(network, chosen, sampler, validation, folder / run, CPU)


def test_train_export_and_fine_tune(folder, command):
    status, output, errors = command("train", "tiny.toml", "--steps", 150)
    assert status == 0 and "150 steps" in output and "validation" in errors
    assert list(Path("tiny.run").glob("events.out.tfevents.*"))
    picture = noisy(sigma=25, seed=9)
    assert psnr(ungrain.denoise(picture, model="tiny.onnx"), clean()) > psnr(picture, clean()) + 5
    assert "already exists" in command("train", "tiny.toml")[2]

    arguments = ("--start", folder / "tiny.onnx", "--minutes", 0.002, "--set", "optimiser.rate=1e-6", "-o", "more.onnx")
    assert command("train", "tiny.toml", *arguments)[0] == 0
    (first, _), (second, card) = export.load("tiny.onnx"), export.load("more.onnx")
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=1e-3, rtol=0)
    assert len(card.stages) == 2 and str(folder) not in card.to_json()


def test_the_papers_architecture_trains_and_exports_in_grey(folder, command):
    settings = ["network.widths=[8,16]", "network.channels=1", "batch.size=2", "batch.side=32"]
    arguments = [word for setting in settings for word in ("--set", setting)]
    assert command("train", "vdn-synthetic", "--steps", 3, *arguments)[0] == 0
    result = ungrain.Denoiser("vdn-synthetic.onnx").run(noisy(20, 30))
    assert result.image.shape == (20, 30, 3) and np.isfinite(result.sigma).all()


@pytest.mark.parametrize("optimiser", ["soap", "adam"])
def test_a_killed_run_resumes_exactly(folder, monkeypatch, optimiser):
    def die(step, patches):
        if step == 13:
            raise KeyboardInterrupt
        return patches

    setting = f"optimiser.kind={optimiser}"
    whole = fit(folder, "whole", setting)[0]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_SAVE_EVERY", 0)
        fit(folder, "parts", setting, spoil=die)
    steps = []
    resumed = fit(folder, "parts", setting, spoil=lambda step, patches: steps.append(step) or patches)[0]
    assert steps == list(range(13, 24))
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=0, rtol=0)
    with pytest.raises(UsageError, match="another recipe"):
        fit(folder, "parts", "seed=1")


def test_a_non_finite_step_is_skipped_and_counted(folder):
    def spoil(step, patches):
        return patches._replace(noisy=patches.noisy * torch.nan) if step in (3, 7) else patches

    network, progress, _ = fit(folder, "run", spoil=spoil)
    assert progress.skipped == 2 and all(weight.isfinite().all() for weight in network.parameters())


def test_two_processes_get_the_single_process_gradients(folder):
    """After one step, Adam's running mean is a tenth of the gradient."""
    arguments = ["train", "tiny.toml", "--steps", "1", "--set", "optimiser.kind=adam", "--device", "cpu"]
    launcher = ["torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    subprocess.run(
        [sys.executable, "-m", *launcher, "--local-addr=127.0.0.1", "-m", "ungrain", *arguments], cwd=folder, check=True
    )
    fit(folder, "single", "budget.steps=1", "optimiser.kind=adam")
    shared, single = (safetensors.torch.load_file(folder / run / loop.CHECKPOINT) for run in ("tiny.run", "single"))
    means = [name for name in single if name.endswith("exp_avg")]
    assert len(means) > 10
    for name in means:
        torch.testing.assert_close(shared[name], single[name], rtol=0, atol=1e-4 * single[name].abs().max())
    assert export.load(folder / "tiny.onnx")[1].stages[0]["hardware"].startswith("2 x cpu")


def test_a_set_larger_than_memory_is_read_piece_by_piece(folder, monkeypatch):
    for number in range(20):
        save(folder / f"many/{number}.png", np.full((64, 64, 3), number, "u1"))
    monkeypatch.setattr(library, "MEMORY", 3 * 64 * 64 * 6)
    pictures = library.Library(recipe.Source(clean="many", noise="white"), folder, 32, 1)
    rng = np.random.default_rng(0)
    seen = {int(pictures.pick(step, rng)[0][0][0, 0, 0]) for step in range(240)}
    assert seen == set(range(20))
    assert pictures._load.cache_info().currsize <= 4 and pictures._load.cache_info().misses < 80


def test_sidds_layout_is_paired(folder):
    for shot in ("010", "011"):
        save(folder / f"Data/0001_001_S6/0001_NOISY_SRGB_{shot}.PNG", noisy())
        save(folder / f"Data/0001_001_S6/0001_GT_SRGB_{shot}.PNG", clean())
    chosen = recipe.load(recipe.locate("vdn-sidd"))
    patches = Sampler(chosen.data, chosen, folder, 3).batch(0, range(2), CPU)
    assert (patches.noisy - patches.clean).std() * 255 == pytest.approx(12, rel=0.15)
    assert patches.xi.mean().sqrt() * 255 == pytest.approx(12, rel=0.15)


@pytest.mark.parametrize("path", sorted(recipe.BUNDLED.glob("*.toml")), ids=lambda path: path.stem)
def test_bundled_recipes_are_valid(path):
    assert recipe.load(path).description


def test_the_photo_recipe_gives_sound_batches(folder):
    chosen = recipe.load(recipe.locate("photo"))
    (folder / "sidd").symlink_to(".")
    sampler = Sampler(chosen.data, chosen, folder, 3)
    for step in range(12):
        patches = sampler.batch(step, range(chosen.batch.size), CPU)
        assert all(part.dtype == torch.float32 and part.isfinite().all() for part in patches[:3])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rate", "rte", "optimiser.rte: unknown key"),
        ("steps = 24", "", "give steps or minutes"),
        ("side = 32", "side = 30", "multiple of 8"),
        ("side = 32", "side = 512", "smaller than the batch's side"),
        ('noisy = "noisy"', "", "give clean and noisy"),
        ('noisy = "noisy"', 'noisy = "elsewhere"', "cannot read the folder"),
        ("[budget]", "[budget", "not valid TOML"),
    ],
)
def test_recipe_mistakes_are_reported_before_training(folder, command, old, new, message):
    Path("tiny.toml").write_text(TINY.replace(old, new))
    status, _, errors = command("train", "tiny.toml")
    assert status == 2 and message in errors and not Path("tiny.run").exists()


def test_data_faults_are_reported_before_training(folder, command):
    save(Path("noisy/lone.png"))
    assert "lone.png has no clean partner" in command("train", "tiny.toml")[2]
    save(Path("clean/lone.png"), clean(48, 48))
    assert "is 40 x 32 but" in command("train", "tiny.toml")[2]


def test_a_recipe_saved_on_windows_reads_the_same(folder):
    (folder / "windows.toml").write_bytes(b"\xef\xbb\xbf" + TINY.replace("\n", "\r\n").encode())
    assert recipe.load(folder / "windows.toml") == recipe.load(folder / "tiny.toml")


FINE_TUNE = (
    'start = "photo"\n[budget]\nsteps = 2\n[batch]\nsize = 2\nside = 32\n[[data]]\nclean = "clean"\nnoisy = "noisy"\n'
)


def test_a_run_of_0_1_goes_on_although_photo_has_grown(folder, command):
    """Such a run has no copy of its start model, no later recipe keys, and the weights of that release's `photo`."""
    (folder / "old.toml").write_text(FINE_TUNE)
    chosen = recipe.load(folder / "old.toml")
    network, sampler = networks.build("compact", down=[1, 1, 3], up=[2, 2]), Sampler(chosen.data, chosen, folder, 3)
    loop.fit(network, chosen, sampler, sampler.held_out(CPU, 2), folder / "old.run", CPU)
    path = folder / "old.run" / loop.CHECKPOINT
    with safetensors.safe_open(path, "pt") as file:
        metadata = file.metadata()
    metadata["recipe"], removed = re.subn(r',"(keep_alive|weight|graft)":[\d.]+', "", metadata["recipe"])
    path.write_bytes(safetensors.torch.save(safetensors.torch.load(path.read_bytes()), metadata))

    assert removed == 3 and command("train", "old.toml")[0] == 0
    torch.testing.assert_close(export.load("old.onnx")[0].state_dict(), network.state_dict(), atol=1e-3, rtol=1e-3)


def test_a_run_outlives_its_start_model_whose_blocks_all_stay(folder, command):
    shutil.copy(bundled()["photo-fast"], "first.onnx")
    (folder / "more.toml").write_text(FINE_TUNE.replace("photo", "first.onnx") + "[network]\ndown = [0, 2, 1]\n")
    assert command("train", "more.toml")[0] == 0
    Path("first.onnx").unlink()
    Path("more.onnx").unlink()
    assert command("train", "more.toml")[0] == 0
    assert export.load("more.onnx")[1].network["down"] == [1, 2, 2]


def test_keep_alive_wakes_the_coarsest_units(folder):
    network = networks.build("compact", widths=[8, 8], down=[0, 1], up=[0])
    layer, picture = network.d_net.encoders[1][0].first, torch.rand(2, 3, 32, 32)
    penalties = []
    for bias in (0, -50):
        torch.nn.init.constant_(layer.bias, bias)
        with revival.dormancy(network) as found:
            network(picture)
        penalties.append(sum(found))
    penalties[1].backward()
    assert penalties[0] < 1 < penalties[1] and (layer.bias.grad < 0).all() and not layer._forward_hooks


def test_a_graft_changes_the_scene_and_keeps_the_noise():
    rng = np.random.default_rng(0)
    scene = np.full((48, 48, 3), 0.25, "f4")
    picture = scene + rng.normal(0, 0.01, scene.shape).astype("f4")
    grafts = [scenes.grafted(picture, scene, rng) for _ in range(12)]
    assert np.median([target.std() for _, target in grafts]) > 0.005
    for grafted, target in grafts:
        unclipped = (grafted > 0) & (grafted < 1)
        np.testing.assert_allclose((grafted - target)[unclipped], (picture - scene)[unclipped], atol=1e-6)


def test_an_interrupted_overwrite_goes_on_from_its_folder(folder, command, monkeypatch):
    Path("tiny.onnx").write_text("an older model")
    with monkeypatch.context() as patch:
        patch.setattr(export, "save", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        assert "without --overwrite" in command("train", "tiny.toml", "--steps", 3, "--overwrite")[2]
    assert "another recipe" in command("train", "tiny.toml")[2]
    assert "3 steps" in command("train", "tiny.run")[1]
    assert "already exists" in command("train", "tiny.run")[2]
