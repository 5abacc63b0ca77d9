"""The training loop, for every architecture, on one process or on many under torchrun."""

import math
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from ungrain.errors import UngrainError
from ungrain.networks.base import Network
from ungrain.training import checkpoint, vdn
from ungrain.training.batches import Patches, Sampler
from ungrain.training.checkpoint import Progress
from ungrain.training.recipe import Optimiser, Recipe
from ungrain.training.soap import Soap

CHECKPOINT = "checkpoint.safetensors"
_EPOCH = 5000  # steps; the paper's
_SAVE_EVERY = 60.0  # seconds
_MOST_SKIPPED_IN_A_ROW = 50


def fit(
    network: Network,
    recipe: Recipe,
    training: Sampler,
    validation: list[Patches],
    folder: Path,
    device: torch.device,
    compiled: bool = False,
) -> tuple[Progress, float]:
    """Train until the budget is spent, going on from `folder`'s checkpoint. Also returns the validation PSNR."""
    rank, processes = (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimisers = _optimisers(network, recipe.optimiser)
    progress = Progress(clip=list(recipe.optimiser.clip), norms=[0, 0])
    if (folder / CHECKPOINT).exists():
        progress = checkpoint.restore(folder / CHECKPOINT, recipe, network, optimisers)

    reduced = recipe.bfloat16 and _has_bfloat16(device)
    autocast = torch.autocast(device.type, torch.bfloat16, enabled=reduced)
    shared = DistributedDataParallel(network) if processes > 1 else network

    def loss_of(patches: Patches) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=reduced):
            posterior = shared(patches.noisy)
        return vdn.loss(posterior, *patches, recipe.loss)

    objective: Callable[[Patches], Tensor] = torch.compile(loss_of) if compiled else loss_of
    log = SummaryWriter(folder, purge_step=progress.step + 1) if rank == 0 else None
    bar = tqdm(total=100, disable=None if log else True, bar_format="{l_bar}{bar}| {elapsed}<{remaining}")
    psnr, saved_at, skipped_in_a_row, losses = math.nan, progress.seconds, 0, []

    while (done := _share_done(recipe, progress)) < 1:
        started = time.perf_counter()
        network.zero_grad()
        loss = objective(training.batch(progress.step, range(rank, recipe.batch.size, processes), device))
        loss.backward()
        if _clip_gradients(network, progress):
            with autocast:
                for optimiser in optimisers:
                    for group in optimiser.param_groups:
                        group["lr"] = _rate(recipe.optimiser, progress.step, done)
                    optimiser.step()
            losses.append(loss.item())
            skipped_in_a_row = 0
        else:
            progress.skipped += 1
            skipped_in_a_row += 1
            if skipped_in_a_row == _MOST_SKIPPED_IN_A_ROW:
                raise UngrainError(
                    f"{skipped_in_a_row} steps in a row were not finite: check the data, or lower the rate"
                )

        progress.step += 1
        progress.seconds += _agreed(time.perf_counter() - started, device)
        bar.update(min(100 * _share_done(recipe, progress), 100) - bar.n)
        if log and (progress.seconds - saved_at >= _SAVE_EVERY or _share_done(recipe, progress) >= 1):
            checkpoint.save(folder / CHECKPOINT, recipe, progress, network, optimisers)
            with autocast:
                psnr = _psnr(network, validation)
            mean_loss = sum(losses) / max(len(losses), 1)
            for name, value in (("loss", mean_loss), ("validation_psnr", psnr), ("skipped", progress.skipped)):
                log.add_scalar(name, value, progress.step)
            log.flush()
            bar.write(
                f"step {progress.step}, {progress.seconds / 60:.1f} min: loss {mean_loss:.2f}, "
                f"validation {psnr:.2f} dB, {progress.skipped} skipped",
                file=sys.stderr,
            )
            saved_at, losses = progress.seconds, []

    bar.close()
    if log:
        log.close()
    with autocast:
        return progress, _psnr(network, validation)


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _optimisers(network: Network, options: Optimiser) -> list[torch.optim.Optimizer]:
    if options.kind == "adam":
        return [torch.optim.Adam(network.parameters(), options.rate)]
    kernels = [parameter for parameter in network.parameters() if parameter.ndim == 4]
    biases = [parameter for parameter in network.parameters() if parameter.ndim != 4]
    return [Soap(kernels, options.rate), torch.optim.Adam(biases, options.rate, foreach=True)]


def _share_done(recipe: Recipe, progress: Progress) -> float:
    if recipe.budget.minutes:
        return progress.seconds / (60 * recipe.budget.minutes)
    return progress.step / (recipe.budget.steps or 1)


def _rate(options: Optimiser, step: int, done: float) -> float:
    decay = 1 - done if options.halve_at is None else 0.5 ** sum(done >= share for share in options.halve_at)
    return options.rate * decay * min(1, (step + 1) / (options.warmup + 1))


def _clip_gradients(network: Network, progress: Progress) -> bool:
    """Limit each network's gradient norm, as VDN's code does. False if the gradient is not finite."""
    parts = zip((network.d_net, network.s_net), progress.clip, strict=True)
    norms = [torch.nn.utils.clip_grad_norm_(part.parameters(), limit, foreach=True).item() for part, limit in parts]
    finite = all(map(math.isfinite, norms))
    progress.norms = [
        total + norm for total, norm in zip(progress.norms, norms if finite else progress.clip, strict=True)
    ]
    if (progress.step + 1) % _EPOCH == 0:  # a limit falls to the last epoch's mean norm
        progress.clip = [min(limit, total / _EPOCH) for limit, total in zip(progress.clip, progress.norms, strict=True)]
        progress.norms = [0, 0]
    return finite


def _agreed(seconds: float, device: torch.device) -> float:
    """The first process's clock, so that all take the same rate and stop on the same step."""
    if not distributed.is_initialized():
        return seconds
    value = torch.tensor(seconds, device=device)
    distributed.broadcast(value, 0)
    return value.item()


@torch.no_grad()
def _psnr(network: Network, batches: list[Patches]) -> float:
    """The mean over patches, each capped at 60 dB."""
    errors = [((b.noisy - network(b.noisy).noise).clamp(0, 1) - b.clean).square().mean((1, 2, 3)) for b in batches]
    return (-10 * torch.cat(errors).clamp(min=1e-6).log10()).nanmean().item()
