"""The training loop, for every method and architecture, on one process or on many under torchrun."""

import math
import sys
import time
from pathlib import Path

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from ungrain.errors import UngrainError
from ungrain.networks.base import Generator, Network
from ungrain.training import checkpoint, ntgan, vdn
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
    objective = vdn.Objective(network, recipe.loss)
    if recipe.ntgan:
        assert isinstance(network, Generator)
        objective = ntgan.Objective(network, recipe.loss, recipe.ntgan)
    objective.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimisers = _optimisers(objective, recipe)
    progress = Progress(clip=list(recipe.optimiser.clip), norms=[0, 0])
    if (folder / CHECKPOINT).exists():
        progress = checkpoint.restore(folder / CHECKPOINT, recipe, objective, optimisers)

    reduced = recipe.bfloat16 and has_bfloat16(device)
    autocast = torch.autocast(device.type, torch.bfloat16, enabled=reduced)
    shared = (
        DistributedDataParallel(objective, find_unused_parameters=isinstance(network, Generator))
        if processes > 1
        else objective
    )
    loss_of = torch.compile(shared) if compiled else shared
    log = SummaryWriter(folder, purge_step=progress.step + 1) if rank == 0 else None
    bar = tqdm(total=100, disable=None if log else True, bar_format="{l_bar}{bar}| {elapsed}<{remaining}")
    psnr, saved_at, skipped_in_a_row, losses = math.nan, progress.seconds, 0, []

    while (done := _share_done(recipe, progress)) < 1:
        started = time.perf_counter()
        objective.zero_grad()
        objective.advance(done)
        patches = training.batch(progress.step, range(rank, recipe.batch.size, processes), device)
        with autocast:
            loss = loss_of(patches)
        loss.backward()
        if _clip_gradients(objective, progress):
            with autocast:
                for optimiser in optimisers:
                    for group in optimiser.param_groups:
                        group["lr"] = optimiser.defaults["lr"] * _schedule(recipe.optimiser, progress.step, done)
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
            checkpoint.save(folder / CHECKPOINT, recipe, progress, objective, optimisers)
            with autocast:
                psnr = validate(network, validation)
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
    objective.advance(1)
    if log:
        log.close()
    with autocast:
        return progress, validate(network, validation)


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _optimisers(objective: vdn.Objective, recipe: Recipe) -> list[torch.optim.Optimizer]:
    weights, rate = list(objective.network.parameters()), recipe.optimiser.rate
    optimisers: list[torch.optim.Optimizer]
    if recipe.optimiser.kind == "adam":
        optimisers = [torch.optim.Adam(weights, rate)]
    else:
        kernels, others = ([weight for weight in weights if (weight.ndim == 4) == kind] for kind in (True, False))
        optimisers = [Soap(kernels, rate), torch.optim.Adam(others, rate, foreach=True)]
    if recipe.ntgan and objective.discriminator:
        rate = recipe.ntgan.discriminator_rate
        optimisers.append(torch.optim.Adam(objective.discriminator.parameters(), rate, (0.5, 0.999), foreach=True))
    return optimisers


def _share_done(recipe: Recipe, progress: Progress) -> float:
    budget = recipe.budget
    return max(progress.seconds / 60 / (budget.minutes or math.inf), progress.step / (budget.steps or math.inf))


def _schedule(options: Optimiser, step: int, done: float) -> float:
    decay = 1 - done if options.halve_at is None else 0.5 ** sum(done >= share for share in options.halve_at)
    return decay * min(1, (step + 1) / (options.warmup + 1))


def _clip_gradients(objective: vdn.Objective, progress: Progress) -> bool:
    """Limit the gradient norms of S-Net and of the rest, as VDN's code does. False if the gradient is not finite."""
    s_net = list(objective.network.s_net.parameters())
    apart = set(s_net)
    parts = zip(
        ([weight for weight in objective.parameters() if weight not in apart], s_net), progress.clip, strict=True
    )
    norms = [torch.nn.utils.clip_grad_norm_(part, limit, foreach=True).item() for part, limit in parts]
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
def validate(network: Network, batches: list[Patches]) -> float:
    """The mean PSNR over patches, each capped at 60 dB."""
    errors = [((b.noisy - network(b.noisy).noise).clamp(0, 1) - b.clean).square().mean((1, 2, 3)) for b in batches]
    return (-10 * torch.cat(errors).clamp(min=1e-6).log10()).nanmean().item()
