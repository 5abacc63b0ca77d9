"""A training recipe: a TOML file, checked in full before anything runs. docs/training.md describes each key."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from ungrain.errors import UsageError

BUNDLED = Path(__file__).parent / "recipes"


def _rising(levels: tuple[float, float]) -> tuple[float, float]:
    if levels[0] > levels[1]:
        raise ValueError("write [lowest, highest]")
    return levels


Levels = Annotated[tuple[NonNegativeFloat, NonNegativeFloat], AfterValidator(_rising)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Architecture(Section):
    architecture: Literal["compact", "paper", "ntgan-compact", "ntgan-paper"] = "compact"
    channels: Literal[1, 3] = 3
    relative: bool = False
    widths: list[PositiveInt] | None = Field(None, min_length=2)
    down: list[NonNegativeInt] | None = None
    up: list[NonNegativeInt] | None = None
    spatial_attention: bool | None = None
    channel_attention: bool | None = None
    residual_on_residual: bool | None = None

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        if self.relative and (self.channels != 1 or self.architecture.startswith("ntgan")):
            raise ValueError("only a denoiser with channels = 1 can be relative")
        compact, levels = self.architecture.endswith("compact"), len(self.widths or "...")
        if not compact and (self.down or self.up):
            raise ValueError("only the compact architectures take down and up")
        if compact and (len(self.down or "..."), len(self.up or "..")) != (levels, levels - 1):
            raise ValueError(f"with {levels} widths, down needs {levels} numbers and up {levels - 1}")
        if self.architecture.startswith("ntgan"):
            if levels < 3 or (levels > 3 and not compact):
                raise ValueError(f"{self.architecture} takes 3 widths{' or more' * compact}")
        elif (self.spatial_attention, self.channel_attention, self.residual_on_residual) != (None,) * 3:
            raise ValueError("only the ntgan architectures have attention and residual_on_residual")
        return self


class Budget(Section):
    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None

    @model_validator(mode="after")
    def _is_given(self) -> Self:
        if self.steps is None and self.minutes is None:
            raise ValueError("give steps or minutes")
        return self


class Batch(Section):
    size: PositiveInt = 12
    side: int = Field(96, ge=16)


class Loss(Section):
    kind: Literal["variational", "mse"] = "variational"
    epsilon2: PositiveFloat = 2e-8
    relative: NonNegativeFloat = 0.003
    heavy_tails: bool = True
    window: int = Field(7, ge=3)
    least_variance: PositiveFloat = 1e-6
    keep_alive: NonNegativeFloat = 0

    @model_validator(mode="after")
    def _window_is_odd(self) -> Self:
        if self.window % 2 == 0:
            raise ValueError("window must be odd")
        return self


class Ntgan(Section):
    targets: list[Literal["pseudo", "white", "camera"]] = Field(["pseudo"], min_length=1)
    sigma: Levels = (0, 75)
    reconstruct: Literal["sample", "mean", "clean"] = "sample"
    norm: Literal["l1", "relative"] = "l1"
    reconstruction: NonNegativeFloat = 0.3
    adversarial: NonNegativeFloat = 1
    judged: float = Field(1, gt=0, le=1)
    keep_level: NonNegativeFloat = 0
    link_from: float = Field(0.997, ge=0, le=1)
    discriminator_width: PositiveInt = 64
    discriminator_rate: PositiveFloat = 1e-4


class Optimiser(Section):
    kind: Literal["soap", "adam"] = "soap"
    rate: PositiveFloat = 2e-3
    warmup: NonNegativeInt = 100
    halve_at: list[float] | None = None
    clip: tuple[PositiveFloat, PositiveFloat] = (1e4, 1e3)


class Source(Section):
    share: PositiveFloat = 1
    weight: PositiveFloat = 1
    clean: str | None = None
    noisy: str | None = None
    sidd: str | None = None
    generated: bool = False
    noise: Literal["camera", "raw", "grain", "white", "varying", "photons", "pseudo", "harvested", "none"] | None = None
    sigma: Levels = (0, 75)
    detailed: float = Field(0, ge=0, le=1)
    regain: float = Field(0, ge=0, le=1)
    graft: float = Field(0, ge=0, le=1)
    clipped: float = Field(0, ge=0, le=1)
    grey: float = Field(0, ge=0, le=1)
    keep_flux: NonNegativeFloat = 0
    credit: str | None = None
    sidd_scenes: list[PositiveInt] = []

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = {key for key in ("clean", "noisy", "sidd", "generated", "noise") if getattr(self, key)}
        if self.noise == "harvested":
            if given != {"noisy", "noise"}:
                raise ValueError("harvested noise takes a noisy folder and nothing else")
        elif given not in ({"clean", "noisy"}, {"sidd"}, {"clean", "noise"}, {"generated", "noise"}, {"noisy"}):
            raise ValueError("give clean and noisy, or sidd, or clean and noise, or generated and noise")
        return self


class Recipe(Section):
    description: str = ""
    start: str | None = None
    revive: bool = False
    network: Architecture | None = None
    seed: NonNegativeInt = 0
    bfloat16: bool = True
    budget: Budget
    batch: Batch = Batch()
    loss: Loss = Loss()
    ntgan: Ntgan | None = None
    optimiser: Optimiser = Optimiser()
    data: list[Source] = Field(min_length=1)
    validation: list[Source] = []

    @model_validator(mode="after")
    def _has_references(self) -> Self:
        if not self.ntgan and any(source.noisy and not (source.clean or source.noise) for source in self.data):
            raise ValueError('a noisy folder needs its clean one, or noise = "harvested"')
        return self


def locate(name: str) -> Path:
    """The recipe file at path `name`, or else the bundled recipe of that name."""
    bundled = {path.stem: path for path in sorted(BUNDLED.glob("*.toml"))}
    if Path(name).is_file():
        return Path(name)
    if name not in bundled:
        raise UsageError(f"no recipe {name!r}: give a TOML file, or one of {', '.join(bundled)}")
    return bundled[name]


def load(path: Path, settings: Sequence[str] = (), **overrides: object) -> Recipe:
    """Read a recipe. An override replaces a top-level key, and a setting, `section.key=value`, any key."""
    try:
        written = tomllib.loads(path.read_text("utf-8-sig"))
        table = written | overrides
        if "start" in overrides and "start" not in written:  # that [network] was for training from scratch
            table.pop("network", None)
        for setting in settings:
            _apply(setting, table)
        return Recipe.model_validate(table)
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text, as TOML must be") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from error
    except ValidationError as error:
        lines = [f"{path} has mistakes:"]
        for fault in error.errors():
            where = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
            what = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
            lines.append(f"  {where or 'recipe'}: {what}")
        raise UsageError("\n".join(lines)) from error


def _apply(setting: str, table: dict[str, Any]) -> None:
    name, equals, text = (part.strip() for part in setting.partition("="))
    section, _, key = name.rpartition(".")
    target = table.setdefault(section, {}) if section else table
    if not equals or not isinstance(target, dict):
        raise UsageError(f"cannot set {setting!r}: write KEY=VALUE or SECTION.KEY=VALUE, outside the data sections")
    try:
        target[key] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        target[key] = text  # a shell has eaten a string's quotes
