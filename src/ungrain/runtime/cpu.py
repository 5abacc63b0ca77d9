"""The CPU runtime, on OpenVINO. Each calling thread runs its tile on one core."""

import os
import platform
import re
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ungrain.errors import ModelError
from ungrain.runtime import int8
from ungrain.runtime.quiet_openvino import ov


@cache
def _core() -> Any:
    return ov.Core()


def _read(onnx: bytes) -> Any:
    try:
        return _core().read_model(onnx)
    except RuntimeError as error:
        raise ModelError("it is not a readable ONNX file") from error


def metadata(onnx: bytes) -> dict[str, str]:
    return _properties(_read(onnx))


def _properties(graph: Any) -> dict[str, str]:
    found = graph.get_rt_info("framework").astype(dict) if graph.has_rt_info("framework") else {}
    return {key: value.astype(str) for key, value in found.items()}


def constants(onnx: bytes, suffix: str) -> dict[str, np.ndarray]:
    nodes = (node for node in _read(onnx).get_ops() if node.get_type_name() == "Constant")
    return {node.friendly_name: node.data.copy() for node in nodes if node.friendly_name.endswith(suffix)}


def has_bfloat16() -> bool:
    # OpenVINO reports the processor's own abilities, even where oneDNN is held to fewer and would then fail.
    ceiling = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
    held = re.fullmatch(r"SSE41|AVX|AVX2.*|AVX512_CORE(_VNNI)?", ceiling)
    return not held and "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def gains_by_int8() -> bool:
    """Whether int8 is known to be faster here. Only x86 has been measured."""
    return platform.machine().lower() in ("x86_64", "amd64")


class CpuRunner:
    """Given the tiles' `shape`, it takes no other. Its layers then fuse, and no time goes on changing layouts."""

    def __init__(
        self, onnx: bytes, outputs: Sequence[str], precision: str, threads: int, shape: tuple[int, int] | None = None
    ) -> None:
        graph = _read(onnx)
        properties = _properties(graph)
        inputs = graph.get_parameters()[: 1 + ("grain" in outputs)]
        graph = ov.Model([graph.output(name).get_node() for name in outputs], inputs)
        if shape:
            graph.reshape({end: [1, end.partial_shape[1].get_length(), *shape] for end in graph.inputs})
        # bf16 has 8 bits of precision, too few for the picture itself. It is safe after a fixed first layer
        # that parts the detail from the coarse picture, so that layer runs on its own, in float32.
        front = _fixed_front(graph)
        if precision == "int8":
            int8.quantise(graph, properties[int8.KEY])
        if precision in ("auto", "int8"):
            precision = "bfloat16" if front is not None and has_bfloat16() else "float32"
        stages = [(graph, "bf16" if precision == "bfloat16" else "f32")]
        if precision == "bfloat16" and front is not None:
            before, after = _cut(graph, front)
            stages = [(before, "f32"), (after, "bf16")]

        options = {"NUM_STREAMS": threads, "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        self._stages = [
            _core().compile_model(
                # Between stages, a change of layout is free only when the shape is fixed.
                _channels_last(stage, first=index == 0 or bool(shape), last=index == len(stages) - 1 or bool(shape)),
                "CPU",
                options | {"INFERENCE_PRECISION_HINT": kind},
            )
            for index, (stage, kind) in enumerate(stages)
        ]
        self._own = threading.local()

    def __call__(self, *tiles: np.ndarray) -> list[np.ndarray]:
        if not hasattr(self._own, "requests"):
            self._own.requests = [stage.create_infer_request() for stage in self._stages]
        values = [np.ascontiguousarray(tile)[None] for tile in tiles]
        for request in self._own.requests:  # each takes the inputs that it has a place for, and passes on the rest
            taken = len(request.model_inputs)
            values[:taken] = request.infer(values[:taken], share_inputs=True, share_outputs=True).values()
        return [value[0] for value in values]


def _fixed_front(graph: Any) -> Any:
    """The convolution whose weights are fixed, if any. Learned ones are stored as fp16, behind a conversion."""
    convolutions = (node for node in graph.get_ordered_ops() if node.get_type_name() == "Convolution")
    return next((node for node in convolutions if node.input_value(1).get_node().get_type_name() == "Constant"), None)


def _cut(graph: Any, node: Any) -> tuple[Any, Any]:
    """The graph up to `node`, and the graph after it."""
    picture, *others = graph.get_parameters()
    parameter = ov.opset13.parameter(node.get_output_partial_shape(0), np.float32)
    _redirect(node, parameter)
    # Later layers also ask for the picture's size, which follows from this layer's and its stride.
    channels = picture.partial_shape[1].get_length()
    size = ov.opset13.shape_of(parameter) * np.array([1, 0, *node.get_strides()]) + np.array([0, channels, 0, 0])
    for consumer in picture.output(0).get_target_inputs():
        if consumer.get_node().get_type_name() == "ShapeOf":
            _redirect(consumer.get_node(), size)
    return ov.Model([node.output(0)], [picture]), ov.Model(graph.get_results(), [parameter, *others])


def _redirect(old: Any, new: Any) -> None:
    for consumer in old.output(0).get_target_inputs():
        consumer.replace_source_output(new.output(0))


def _channels_last(graph: Any, *, first: bool, last: bool) -> Any:
    """With its inputs as HWC, but for the first unless `first`; and its outputs too if `last`."""
    ends = ov.preprocess.PrePostProcessor(graph)
    for end in (
        *map(ends.input, range(not first, len(graph.inputs))),
        *map(ends.output, range(last * len(graph.outputs))),
    ):
        end.tensor().set_layout(ov.Layout("NHWC"))
        end.model().set_layout(ov.Layout("NCHW"))
    return ends.build()
