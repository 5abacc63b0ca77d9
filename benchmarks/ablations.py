"""The papers' ablations, run small and at equal budget: the same steps, batches, seed and network size."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from common import row, table

from ungrain import metrics, networks, pixels
from ungrain.evaluation import sets
from ungrain.networks.base import Network
from ungrain.training import loop, recipe
from ungrain.training.batches import Sampler

CPU = torch.device("cpu")
SMALL = ["batch.size=8", "batch.side=48", "optimiser.warmup=20"]
PAPER_LOSS = ["loss.epsilon2=1e-6", "loss.relative=0", "loss.least_variance=1e-10"]
VDN = {
    **{f"epsilon² = {value}": [f"loss.epsilon2={value}"] for value in ("1e-4", "1e-5", "1e-6", "1e-7", "1e-8")},
    "Plain MSE": ["loss.kind=mse"],
    **{f"Window of {size}": [f"loss.window={size}"] for size in (5, 11, 15, 19)},
    "ungrain's prior": ["loss.epsilon2=2e-8", "loss.relative=0.003", "loss.least_variance=1e-6"],
}
NTGAN = {
    "Whole": [],
    "No GAN loss": ["ntgan.adversarial=0"],
    "No residual on residual": ["network.residual_on_residual=false"],
    "No channel attention": ["network.channel_attention=false"],
    "No spatial attention": ["network.spatial_attention=false"],
    "Noise to clean": ["ntgan.adversarial=0", "ntgan.reconstruct=clean"],
    "Noise to noise": ["ntgan.adversarial=0", "ntgan.reconstruct=mean"],
    "Whole, reconstructing the mean": ["ntgan.reconstruct=mean"],
}


def trained(chosen: recipe.Recipe, root: Path) -> Network:
    assert chosen.network
    torch.manual_seed(chosen.seed)
    network = networks.build(**chosen.network.model_dump(exclude_none=True))
    sampler = Sampler(chosen.data, chosen, root, network.channels)
    with tempfile.TemporaryDirectory() as run:
        loop.fit(network, chosen, sampler, sampler.held_out(CPU, 8), Path(run), CPU)
    return network


def middles(folder: Path, noises: list[str]) -> list[torch.Tensor]:
    """The noisy and the clean middle 128 pixels of each picture of a set, as two batches."""
    (test_set,) = sets.open_sets(folder, clean=None, noises=noises, seed=0, seen_scenes=[])
    pairs = [
        (pixels.to_unit(s.noisy, s.noisy_range), pixels.to_unit(s.clean, s.clean_range)) for s in test_set.samples()
    ]
    sides = ([pixels.middle(picture, 128) for picture in side] for side in zip(*pairs, strict=True))
    return [torch.from_numpy(np.stack(side)).permute(0, 3, 1, 2) for side in sides]


def mean_psnr(result: torch.Tensor, clean: torch.Tensor) -> str:
    scores = [metrics.psnr(a.detach().clamp(0, 1).numpy(), b.numpy()) for a, b in zip(result, clean, strict=True)]
    return f"{np.mean(scores):.2f}"


def vdn(options: argparse.Namespace) -> None:
    noisy, clean = middles(options.test, [])
    table(["Variant", "PSNR", "Error of the noise's rms"])
    for name, settings in VDN.items():
        data = [{"noisy": "noisy", "clean": "clean"}]
        settings = [
            *SMALL,
            "network.widths=[24,32,48]",
            "network.down=[1,1,1]",
            "network.up=[1,1]",
            *PAPER_LOSS,
            *settings,
        ]
        chosen = recipe.load(recipe.locate("photo-start"), settings, data=data, budget={"steps": options.steps})
        network = trained(chosen, options.train)
        with torch.no_grad():
            found = network(noisy)
        ratio = found.log_variance.exp().mean((1, 2, 3)) / (noisy - clean).square().mean((1, 2, 3))
        row(name, mean_psnr(noisy - found.noise, clean), f"{(ratio.sqrt() - 1).abs().mean():.3f}")


def ntgan(options: argparse.Namespace) -> None:
    noisy, clean = middles(options.test, ["25"])
    table(["Variant", "Weights", "PSNR at level zero", "Level delivered for 25"])
    for name, settings in NTGAN.items():
        settings = [*SMALL, "network.widths=[24,32,32]", "ntgan.reconstruct=sample", *settings]
        chosen = recipe.load(recipe.locate("ntgan-gaussian-compact"), settings, budget={"steps": options.steps})
        network = trained(chosen, options.train)
        with torch.no_grad():
            found = network(noisy, 25 / 255 * torch.randn_like(noisy))
        level = "" if name.startswith("Noise to") else f"{255 * found.grain.std():.1f}"
        row(name, sum(w.numel() for w in network.parameters()), mean_psnr(noisy - found.noise, clean), level)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paper", choices=["vdn", "ntgan"])
    parser.add_argument("train", type=Path, help="for vdn, a folder with noisy/ and clean/; for ntgan, with clean/")
    parser.add_argument("test", type=Path, help="for vdn, other pairs; for ntgan, clean grey pictures")
    parser.add_argument("--steps", type=int, default=400)
    arguments = parser.parse_args()
    {"vdn": vdn, "ntgan": ntgan}[arguments.paper](arguments)
