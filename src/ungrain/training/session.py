"""One training run from recipe to model file: the checks before it, the processes that share it, and its card."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Final

import cv2
import torch
from torch import distributed

from ungrain import model, networks
from ungrain.atomic import replacing
from ungrain.card import Card
from ungrain.errors import UsageError
from ungrain.networks.base import Generator, Network
from ungrain.networks.compact import Compact
from ungrain.runtime.gpu import find_device
from ungrain.training import checkpoint, export, loop, revival
from ungrain.training.batches import Sampler
from ungrain.training.checkpoint import Progress
from ungrain.training.recipe import Architecture, Recipe, Source

_COMMON_NOISES: Final = ("camera", "raw", "white", "none")
_START = "start.onnx"  # a run keeps the model that it began from, since an upgrade may replace a bundled one
_REPLACES = "replaces-output"  # marks an unfinished run that was told to overwrite its model file


def train(
    recipe: Recipe,
    output: Path,
    *,
    root: Path,
    device_name: str | None = None,
    compiled: bool = False,
    overwrite: bool = False,
) -> dict[str, Any] | None:
    """Train, and write `output`. Returns this stage's entry in the card; under torchrun, in the first process only.

    The run's checkpoint and TensorBoard log are in a folder beside `output`, with the suffix `.run`.
    """
    folder = output.with_suffix(".run")
    resuming = (folder / loop.CHECKPOINT).exists() and not overwrite
    check_output(output, overwrite or (resuming and (folder / _REPLACES).exists()))
    if resuming:
        checkpoint.check_recipe(folder / loop.CHECKPOINT, recipe)
    device = choose_device(device_name)
    cv2.setNumThreads(1)  # patches are too small to share out

    network, design, earlier = _starting_point(recipe, folder if resuming else None)
    if recipe.batch.side % network.alignment:
        raise UsageError(f"batch.side must be a multiple of {network.alignment} for this network")
    if recipe.ntgan and not isinstance(network, Generator):
        raise UsageError('[ntgan] needs a generator: set network.architecture to "ntgan-compact" or "ntgan-paper"')
    if recipe.ntgan and recipe.ntgan.adversarial and recipe.batch.side < 32:
        raise UsageError("the discriminator needs a batch.side of 32 or more")
    training = Sampler(recipe.data, recipe, root, network.channels, network.relative)
    validation = (
        Sampler(recipe.validation, recipe, root, network.channels, network.relative) if recipe.validation else training
    )
    if recipe.revive:
        revival.revive(network, training.held_out(torch.device("cpu")))

    with _processes(device) as (rank, count):
        if recipe.batch.size % count:
            raise UsageError(f"batch.size must be a multiple of the {count} processes")
        if rank == 0:
            folder.mkdir(parents=True, exist_ok=True)
            if overwrite:
                (folder / loop.CHECKPOINT).unlink(missing_ok=True)
                (folder / _REPLACES).touch()
            if recipe.start and not resuming:
                copy_model(recipe.start, folder / _START)
        if count > 1:
            distributed.barrier()
        progress, psnr = loop.fit(network, recipe, training, validation.held_out(device), folder, device, compiled)
    if rank:
        return None

    summary = stage(recipe, progress, psnr, device, count)
    finish(network, design, earlier, recipe, [summary], training, output)
    (folder / _REPLACES).unlink(missing_ok=True)
    return summary


def check_output(output: Path, overwrite: bool) -> None:
    if output.suffix != ".onnx":
        raise UsageError(f"a model file's name ends in .onnx, unlike {output}")
    if output.exists() and not overwrite:
        raise UsageError(f"{output} already exists; --overwrite replaces it")


def copy_model(name: str, output: Path) -> None:
    with replacing(output) as unfinished:
        unfinished.write_bytes(model.locate(name).read_bytes())


def choose_device(name: str | None) -> torch.device:
    device = find_device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    if device.type == "cuda" and "LOCAL_RANK" in os.environ:
        return torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    return device


def stage(recipe: Recipe, progress: Progress, psnr: float, device: torch.device, count: int = 1) -> dict[str, Any]:
    """A finished run's entry in the card."""
    return {
        "recipe": _without_paths(recipe),
        "steps": progress.step,
        "skipped": progress.skipped,
        "minutes": round(progress.seconds / 60, 1),
        "hardware": f"{count} x {device.type}" + f", {torch.get_num_threads()} threads each" * (device.type == "cpu"),
        "validation_psnr": round(psnr, 2),
    }


def finish(
    network: Network,
    design: dict[str, Any],
    earlier: Card | None,
    recipe: Recipe,
    stages: list[dict[str, Any]],
    sampler: Sampler,
    output: Path,
) -> None:
    """Write the model file, with a card that carries on the history of the model that it started from."""
    earlier = earlier or export.describe(network, design)
    card = export.describe(
        network,
        design,
        description=recipe.description or earlier.description,
        credits=sorted({*earlier.credits, *(source.credit for source in recipe.data if source.credit)}),
        sidd_scenes=sorted({*earlier.sidd_scenes, *(scene for source in recipe.data for scene in source.sidd_scenes)}),
        stages=[*earlier.stages, *stages],
    )
    # A model meets other pictures than those that it learned from, and its int8 ranges must hold those too.
    others = Sampler([Source(generated=True, noise=noise) for noise in _COMMON_NOISES], recipe, Path(), card.channels)
    cpu = torch.device("cpu")
    export.save(network, card, output, [batch.noisy for batch in sampler.held_out(cpu) + others.held_out(cpu, 64)])


def _starting_point(recipe: Recipe, resumed: Path | None = None) -> tuple[Network, dict[str, Any], Card | None]:
    """The network, its design, and the start model's card. `resumed` is the folder of a run that is under way."""
    torch.manual_seed(recipe.seed)
    kept = resumed / _START if resumed and (resumed / _START).exists() else None
    start, card = export.load(kept or recipe.start) if recipe.start else (None, None)
    given = (recipe.network or Architecture()).model_dump(exclude_none=True, exclude_unset=card is not None)
    design = (card.network if card else {}) | given
    if resumed and card and not kept and recipe.start == "photo":  # begun by 0.1, whose `photo` was an earlier stage
        design |= {"down": given.get("down", [1, 1, 3])}
        return networks.build(**design), design, replace(card, stages=card.stages[:4])
    if not (start and card):
        return networks.build(**design), design, card

    for key in ("down", "up"):  # blocks can be added to a trained network, but not taken away
        if key in card.network and len(design[key]) == len(card.network[key]):
            design[key] = [*map(max, design[key], card.network[key])]
    network, weights = networks.build(**design), start.state_dict()
    if (start.channels, network.channels) == (3, 1) and isinstance(start, Compact):
        weights = start.grey_weights()
    shapes = {name: weight.shape for name, weight in network.state_dict().items()}
    if any(shapes.get(name) != weight.shape for name, weight in weights.items()):
        raise UsageError(f"the weights of {recipe.start} do not fit [network]; without it, the start model's is used")
    network.load_state_dict(weights, strict=False)
    return network, design, card


@contextmanager
def _processes(device: torch.device) -> Iterator[tuple[int, int]]:
    """This process's rank, and how many there are."""
    if "WORLD_SIZE" not in os.environ:
        yield 0, 1
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield distributed.get_rank(), distributed.get_world_size()
    finally:
        distributed.destroy_process_group()


def _without_paths(recipe: Recipe) -> dict[str, Any]:
    """A model file is passed around, so its card keeps only the last part of an absolute path."""
    table = recipe.model_dump(mode="json", exclude_none=True)
    for section in (table, *table["data"], *table["validation"]):
        for key in section.keys() & {"start", "clean", "noisy", "sidd"}:
            if Path(section[key]).is_absolute():
                section[key] = Path(section[key]).name
    return table
