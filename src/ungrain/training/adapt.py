"""Fine-tuning a model for one camera, from its noisy pictures alone."""

import copy
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ungrain import folders, model
from ungrain.denoiser import needs_mono
from ungrain.errors import UsageError
from ungrain.networks.base import Network
from ungrain.noise.profile import Profile
from ungrain.training import export, findings, loop, session
from ungrain.training import recipe as recipes
from ungrain.training.batches import Sampler
from ungrain.training.harvest import Harvest, TooLittleError, originals

_TRIAL_STEPS = 500
_FINISHING = 25.0  # seconds kept back for judging and saving
# In dB. A model that knows the noise gains up to about 1.4 in the trial, from the made scenes, and none on real ones.
_LEAST_GAIN = 1.6


def adapt(
    folder: Path,
    output: Path,
    *,
    start: str | None,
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
    if start is None:
        start = model.MONO if needs_mono(folders.read_alike(originals(folder)[:1])[0][0]) else model.DEFAULT
    network, card = export.load(start)
    source = {"noisy": str(folder.resolve()), "noise": "harvested"}
    recipe = recipes.load(recipes.BUNDLED / "adapt.toml", start=start, seed=seed, data=[source])
    try:
        sampler = Sampler(recipe.data, recipe, Path(), card.channels, card.relative)
    except TooLittleError as error:
        say(f"Too little to learn from: {error}. {output} is the starting model, unchanged.")
        session.copy_model(start, output)
        sheet.unlink(missing_ok=True)  # it would be an earlier model's
        return

    (harvest,) = sampler.supplies
    assert isinstance(harvest, Harvest)
    found = Profile.measure(harvest.flats.noise, np.square(harvest.flats.noise), harvest.flats.base)
    say(f"{len(harvest.flats.doubt)} flat patches in {len(harvest.paths)} pictures. {findings.in_words(found)}")

    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    original, stages = copy.deepcopy(network), []

    def train(budget: recipes.Budget) -> float:
        """One round, with the pictures' own scenes denoised afresh. Gives the gain on held-out patches."""
        harvest.clean_scenes(partial(_denoised, network, device))
        stage = recipe.model_copy(update={"budget": budget})
        held_out = sampler.held_out(device, patches=192)
        with tempfile.TemporaryDirectory() as run:
            progress, psnr = loop.fit(network, stage, sampler, held_out, Path(run), device)
        stages.append(session.stage(stage, progress, psnr, device))
        return psnr - loop.validate(original, held_out)

    def minutes_left() -> float:
        return round(max(deadline - time.monotonic(), 1) / 60, 3)

    gain = train(recipes.Budget(steps=_TRIAL_STEPS, minutes=minutes_left() / 2))
    if gain < _LEAST_GAIN:
        network = original
        session.copy_model(start, output)
        say(f"A trial gained {gain:.1f} dB, too little to trust. {output} is the starting model, unchanged.")
    else:
        gain = train(recipes.Budget(minutes=minutes_left()))
        session.finish(network, card.network, card, recipe, stages, sampler, output)
        say(f"On held-out patches of this noise, the new model gains {gain:.1f} dB.")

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
