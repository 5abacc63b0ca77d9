"""A run's saved state, in one safetensors file: enough to go on exactly as if it had never stopped."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from ungrain.atomic import replacing
from ungrain.errors import UsageError
from ungrain.training.recipe import Recipe

FORMAT = 1


@dataclass
class Progress:
    clip: list[float]  # the present limits on D-Net's and S-Net's gradient norms
    norms: list[float]  # the sums of those norms in this epoch
    step: int = 0
    seconds: float = 0
    skipped: int = 0  # steps whose gradient was not finite


def save(
    path: Path,
    recipe: Recipe,
    progress: Progress,
    objective: torch.nn.Module,
    optimisers: Sequence[torch.optim.Optimizer],
) -> None:
    tensors = {name.replace(".", "/", 1): tensor for name, tensor in objective.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": tensor for name, tensor in state.items()}
    metadata = {"format": str(FORMAT), "recipe": recipe.model_dump_json(), "progress": json.dumps(asdict(progress))}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save({name: t.contiguous() for name, t in tensors.items()}, metadata))


def recipe_of(path: Path) -> Recipe:
    return Recipe.model_validate_json(_metadata(path)["recipe"])


def check_recipe(path: Path, recipe: Recipe) -> None:
    if recipe_of(path) != recipe:
        raise UsageError(
            f"{path.parent} holds a run of another recipe; give that folder as the recipe to go on with it, "
            "or choose another output, or --overwrite"
        )


def _metadata(path: Path) -> dict[str, str]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata()
    except safetensors.SafetensorError as error:
        raise UsageError(f"{path} is damaged; --overwrite starts the run again") from error
    if int(metadata["format"]) > FORMAT:
        raise UsageError(f"{path} was written by a newer ungrain: upgrade ungrain")
    return metadata


def restore(
    path: Path, recipe: Recipe, objective: torch.nn.Module, optimisers: Sequence[torch.optim.Optimizer]
) -> Progress:
    check_recipe(path, recipe)
    tensors = safetensors.torch.load(path.read_bytes())
    objective.load_state_dict({name: tensors[name.replace(".", "/", 1)] for name in objective.state_dict()})
    for number, optimiser in enumerate(optimisers):
        state: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
        weights = [weight for group in optimiser.param_groups for weight in group["params"]]
        for key, tensor in tensors.items():
            if key.startswith(f"{number}/"):
                _, index, name = key.split("/")
                weight = weights[int(index)]
                # Fused Adam pairs a weight with its state by memory position, so both need the same layout.
                same_shape = tensor.shape == weight.shape and name.startswith("exp_avg")
                state[int(index)][name] = torch.empty_like(weight).copy_(tensor) if same_shape else tensor.clone()
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return Progress(**json.loads(_metadata(path)["progress"]))
