"""One training run from recipe to model file: the checks before it, the processes that share it, and its card."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import torch
from torch import distributed

from ungrain import networks
from ungrain.card import Card
from ungrain.errors import UsageError
from ungrain.networks.base import Network
from ungrain.runtime.gpu import find_device
from ungrain.training import export, loop
from ungrain.training.batches import Sampler
from ungrain.training.recipe import Architecture, Recipe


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
    if output.suffix != ".onnx":
        raise UsageError(f"a model file's name ends in .onnx, unlike {output}")
    if output.exists() and not overwrite:
        raise UsageError(f"{output} already exists; --overwrite replaces it")
    folder = output.with_suffix(".run")
    device = find_device(device_name or ("cuda" if torch.cuda.is_available() else "cpu"))
    if device.type == "cuda" and "LOCAL_RANK" in os.environ:
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    cv2.setNumThreads(1)  # patches are too small to share out

    network, design, earlier = _starting_point(recipe)
    if recipe.batch.side % network.alignment:
        raise UsageError(f"batch.side must be a multiple of {network.alignment} for this network")
    training = Sampler(recipe.data, recipe, root, design["channels"])
    validation = Sampler(recipe.validation, recipe, root, design["channels"]) if recipe.validation else training

    with _processes(device) as (rank, count):
        if recipe.batch.size % count:
            raise UsageError(f"batch.size must be a multiple of the {count} processes")
        if rank == 0:
            folder.mkdir(parents=True, exist_ok=True)
            if overwrite:
                (folder / loop.CHECKPOINT).unlink(missing_ok=True)
        if count > 1:
            distributed.barrier()
        progress, psnr = loop.fit(network, recipe, training, validation.held_out(device), folder, device, compiled)
    if rank:
        return None

    stage = {
        "recipe": _without_paths(recipe),
        "steps": progress.step,
        "skipped": progress.skipped,
        "minutes": round(progress.seconds / 60, 1),
        "hardware": f"{count} x {device.type}" + f", {torch.get_num_threads()} threads each" * (device.type == "cpu"),
        "validation_psnr": round(psnr, 2),
    }
    card = Card(
        description=recipe.description or (earlier.description if earlier else ""),
        network=design,
        channels=design["channels"],
        alignment=network.alignment,
        margin=network.margin,
        tile_pixels=network.tile_pixels,
        parameters=sum(weight.numel() for weight in network.parameters()),
        credits=sorted({*(earlier.credits if earlier else ()), *(s.credit for s in recipe.data if s.credit)}),
        sidd_scenes=sorted(
            {*(earlier.sidd_scenes if earlier else ()), *(n for s in recipe.data for n in s.sidd_scenes)}
        ),
        stages=[*(earlier.stages if earlier else ()), stage],
    )
    export.save(network, card, output)
    return stage


def _starting_point(recipe: Recipe) -> tuple[Network, dict[str, Any], Card | None]:
    if recipe.start:
        network, card = export.load(recipe.start)
        return network, card.network, card
    torch.manual_seed(recipe.seed)
    design = (recipe.network or Architecture()).model_dump(exclude_none=True)
    return networks.build(**design), design, None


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
