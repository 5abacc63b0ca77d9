"""OpenVINO, imported without its usage reporting.

`import openvino` also imports its model converter, which reports over the network as it loads. ungrain has no use
for the converter, so it is held back; a program that later asks for `openvino.convert_model` still gets it.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_CONVERTER = "openvino.tools.ovc"


def _on_demand(name: str) -> Any:
    if name == "convert_model":
        return import_module(_CONVERTER).convert_model
    if name == "tools":
        return import_module("openvino.tools")
    raise AttributeError(f"module 'openvino' has no attribute {name!r}")


def _import() -> ModuleType:
    if "openvino" in sys.modules:
        return import_module("openvino")
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]  # makes its import fail, which OpenVINO allows for
    try:
        module = import_module("openvino")
    finally:
        del sys.modules[_CONVERTER]
    vars(module)["__getattr__"] = _on_demand
    return module


ov: Any = _import()
