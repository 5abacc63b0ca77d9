"""A fast blind image denoiser: `clean = ungrain.denoise(array)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ungrain.errors import UngrainError

if TYPE_CHECKING:
    from ungrain.denoiser import Denoiser, Result, denoise
    from ungrain.transference import transfer

__version__ = "0.2.0"
__all__ = ["Denoiser", "Result", "UngrainError", "denoise", "transfer"]


def __getattr__(name: str) -> Any:
    """Load NumPy and the runtime on first use, so that importing ungrain costs nothing."""
    if name in __all__:
        return getattr(import_module("ungrain.transference" if name == "transfer" else "ungrain.denoiser"), name)
    raise AttributeError(f"module 'ungrain' has no attribute {name!r}")
