"""The GPU runtime, on PyTorch, in float32."""

import threading
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ungrain import networks
from ungrain.errors import UsageError
from ungrain.networks.base import Inference
from ungrain.runtime import check_device


def find_device(name: str) -> torch.device:
    check_device(name)
    device = torch.device(name)
    count = {"cpu": lambda: 1, "cuda": torch.cuda.device_count, "mps": torch.mps.device_count}[device.type]()
    if (device.index or 0) >= count:
        raise UsageError(f"there is no {name} device: PyTorch {torch.__version__} finds {count} of that kind here")
    return device


class GpuRunner:
    def __init__(self, design: dict[str, Any], weights: dict[str, np.ndarray], device: torch.device) -> None:
        self._network = Inference(networks.restore(design, weights)).to(device)
        self._device = device
        self._turn = threading.Lock()  # one tile on the device at a time bounds its memory

    def __call__(self, *tiles: np.ndarray, outputs: Sequence[int]) -> list[np.ndarray]:
        # TF32 has too few bits for a 16-bit picture.
        with self._turn, torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            inputs = [torch.from_numpy(tile)[None].permute(0, 3, 1, 2) for tile in tiles]
            try:
                results = self._network(*(each.to(self._device) for each in inputs))
            except RuntimeError as error:
                if self._device.type == "cpu":
                    raise
                warnings.warn(f"{self._device} failed, so ungrain goes on with the CPU: {error}", stacklevel=1)
                self._device = torch.device("cpu")
                results = self._network.to(self._device)(*inputs)
            return [results[index][0].permute(1, 2, 0).cpu().numpy() for index in outputs]
