"""Fine-tuning a model for one camera, from its noisy pictures alone."""

import copy
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ungrain import model
from ungrain.atomic import replacing
from ungrain.errors import UsageError
from ungrain.networks.base import Network
from ungrain.noise.profile import Profile
from ungrain.training import export, findings, loop, session
from ungrain.training import recipe as recipes
from ungrain.training.batches import Sampler
from ungrain.training.harvest import Harvest, TooLittleError

_ROUNDS = (0.2, 0.8)  # shares of the time; before each, the pictures' own scenes are denoised afresh
_FINISHING = 25.0  # seconds kept back for judging and saving
# On pairs made here, a model gains about this much in dB from learning the made scenes, even if it knew the noise.
# Real pictures gain nothing by that, so the new weights are mixed in only from there, and fully from _SURE_GAIN.
_EMPTY_GAIN, _SURE_GAIN = 1.5, 2.5


def adapt(
    folder: Path,
    output: Path,
    *,
    start: str,
    minutes: float,
    seed: int,
    device_name: str | None,
    overwrite: bool,
    say: Callable[[str], object],
) -> None:
    """Write the model file `output`, and beside it a picture of what was found."""
    deadline = time.monotonic() + 60 * minutes - min(_FINISHING, 20 * minutes)
    sheet = output.with_name(f"{output.name}.png")
    session.check_output(output, overwrite)
    if sheet.exists() and not overwrite:
        raise UsageError(f"{sheet} already exists; --overwrite replaces it")
    if not folder.exists():
        raise UsageError(f"{folder} does not exist")
    output.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=output.parent).close()  # an unwritable folder fails before the work, not after
    device = session.choose_device(device_name)
    network, card = export.load(start)
    source = {"noisy": str(folder.resolve()), "noise": "harvested"}
    recipe = recipes.load(recipes.BUNDLED / "adapt.toml", start=start, seed=seed, data=[source])
    try:
        sampler = Sampler(recipe.data, recipe, Path(), card.channels)
    except TooLittleError as error:
        say(f"Too little to learn from: {error}. {output} is the starting model, unchanged.")
        with replacing(output) as unfinished:
            unfinished.write_bytes(model.locate(start).read_bytes())
        return

    (harvest,) = sampler.supplies
    assert isinstance(harvest, Harvest)
    found = Profile.measure(harvest.flats.noise, np.square(harvest.flats.noise), harvest.flats.base)
    say(f"{len(harvest.flats.doubt)} flat patches in {len(harvest.paths)} pictures. {findings.in_words(found)}")

    original, stages = copy.deepcopy(network.to(device, memory_format=torch.channels_last)), []  # type: ignore[call-overload]
    for number, share in enumerate(_ROUNDS):
        harvest.clean_scenes(partial(_denoised, network, device))
        left = max(deadline - time.monotonic(), 1) * share / sum(_ROUNDS[number:])
        stage = recipe.model_copy(update={"budget": recipes.Budget(minutes=round(left / 60, 3))})
        held_out = sampler.held_out(device, patches=192)
        with tempfile.TemporaryDirectory() as run:
            progress, psnr = loop.fit(network, stage, sampler, held_out, Path(run), device)
        stages.append(session.stage(stage, progress, psnr, device))

    gain = psnr - loop.validate(original, held_out)
    trust = float(np.clip((gain - _EMPTY_GAIN) / (_SURE_GAIN - _EMPTY_GAIN), 0, 1))
    stages[-1] |= {"gain": round(gain, 2), "trust": round(trust, 2)}
    with torch.no_grad():
        for new, old in zip(network.parameters(), original.parameters(), strict=True):
            new.copy_(old.lerp(new, trust))
    verdict = (
        f"{trust:.0%} of the change is kept" if trust else "the starting model knew this noise, so it is kept as it was"
    )
    say(f"On held-out patches of this noise, training gained {gain:.1f} dB: {verdict}.")

    session.finish(network, card.network, card, recipe, stages, output)
    examples = findings.examples(harvest.parts or [np.concatenate(harvest.flats.base + harvest.flats.noise)])
    rows = [[crop, *(_denoised(each, device, crop) for each in (original, network))] for crop in examples]
    findings.write(sheet, found, rows)


@torch.no_grad()
def _denoised(network: Network, device: torch.device, picture: np.ndarray) -> np.ndarray:
    height, width = (side // network.alignment * network.alignment for side in picture.shape[:2])
    planes = torch.tensor(picture[:height, :width], device=device).permute(2, 0, 1)
    channels = network.channels
    noisy = planes[:, None] if channels == 1 else planes.expand(channels, -1, -1)[None]
    with torch.autocast(device.type, torch.bfloat16, enabled=loop.has_bfloat16(device)):
        clean = (noisy - network(noisy).noise).flatten(0, 1)
    return (clean if len(clean) == len(planes) else clean.mean(0, keepdim=True)).permute(1, 2, 0).cpu().numpy()
