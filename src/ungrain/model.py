"""From a model's name or path to its card and a network that runs."""

import threading
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from ungrain import card
from ungrain.errors import ModelError, UsageError, needing_extra
from ungrain.runtime import Runner, check_device, cores, cpu, int8, refuse_if_forked

DEFAULT, MONO, GENERATOR = "photo", "mono", "ntgan"
# Each is shaped like the input and in 0..1 units. Only a generator has the last, which needs a second input.
OUTPUTS = ("noise", "sigma", "error", "grain")
HALF = ".half"  # ends the name of each learned weight in the file, where it is stored as fp16
PRECISIONS = ("auto", "float32", "bfloat16", "int8")


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).parent / "models").glob("*.onnx"))}


def locate(name: str | Path) -> Path:
    path = bundled().get(name, Path(name)) if isinstance(name, str) else name
    if not path.is_file():
        raise UsageError(f"no model {str(name)!r}: give a model file, or one of {', '.join(bundled())}")
    return path


class Model:
    def __init__(
        self, name: str | Path, *, device: str = "cpu", precision: str = "auto", threads: int | None = None
    ) -> None:
        if precision not in PRECISIONS:
            raise UsageError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}")
        if threads is not None and threads < 1:
            raise UsageError(f"threads must be 1 or more, not {threads}")
        path = locate(name)
        self.name = path.stem
        self.threads = threads or cores()
        self.onnx = path.read_bytes()
        try:
            properties = cpu.metadata(self.onnx)
            if card.KEY not in properties:
                raise ModelError("it has no ungrain card; `ungrain train` makes model files")
            self.card = card.Card.from_json(properties[card.KEY])
        except ModelError as error:
            raise ModelError(f"cannot use {path}: {error}") from error
        self._precision, self._has_ranges = precision, int8.KEY in properties
        self._gpu = None
        if device != "cpu":
            check_device(device)
            with needing_extra(f"The device {device}", "train"):
                from ungrain.runtime import gpu
            self._gpu = gpu.GpuRunner(self.card.network, self.weights(), gpu.find_device(device))
        compile_runner = partial(cpu.CpuRunner, self.onnx, threads=self.threads)
        self._for_any_shape, self._for_one_shape = lru_cache(2)(compile_runner), lru_cache(1)(compile_runner)
        self._compiling = threading.Lock()

    def weights(self) -> dict[str, np.ndarray]:
        """The learned weights, by their names in PyTorch."""
        found = cpu.constants(self.onnx, HALF)
        return {name.removeprefix("network.").removesuffix(HALF): weight for name, weight in found.items()}

    def uses_int8(self, dtype: np.dtype) -> bool:
        """Unless it is asked for, int8 is kept for 8-bit pictures, whose own rounding is about as coarse."""
        suits = self._precision == "auto" and dtype == np.uint8 and cpu.gains_by_int8()
        return self._has_ranges and not self._gpu and (self._precision == "int8" or suits)

    def runner(self, *outputs: str, shape: tuple[int, int] | None = None, in_int8: bool = False) -> Runner:
        """The part of the network that gives `outputs`, compiled on first use.

        One compiled for tiles of one `shape` is faster. Each holds its working memory, so only the latest are kept.
        """
        refuse_if_forked()
        if gpu := self._gpu:
            return partial(gpu, outputs=[OUTPUTS.index(name) for name in outputs])
        precision = "int8" if in_int8 else self._precision.replace("int8", "auto")
        with self._compiling:
            return (self._for_one_shape if shape else self._for_any_shape)(outputs, precision, shape=shape)
