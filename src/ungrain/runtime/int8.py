"""A graph's inner convolutions in 8-bit integers, from the ranges that their inputs had when the model was saved."""

import json
from typing import Any

import numpy as np

from ungrain.runtime.quiet_openvino import ov

KEY = "ungrain.ranges"  # in the ONNX metadata: for a weight's name, each input channel's least, greatest and mean value
_LARGEST = 112  # without VNNI, two products are summed in 16 bits; at 127 they overflow often enough to show


def quantise(graph: Any, ranges: str) -> None:
    """The sums that the blocks add to stay in floating point, so that errors do not pile up along the network."""
    known = json.loads(ranges)
    for node in graph.get_ordered_ops():
        weights = node.input_value(1).get_node() if node.get_type_name() == "Convolution" else None
        if weights is None or weights.get_type_name() != "Convert":
            continue
        stored = weights.input_value(0).get_node()
        if stored.friendly_name in known:
            _replace(node, stored.data.astype(np.float32), *np.array(known[stored.friendly_name], np.float32))


def _replace(node: Any, weights: np.ndarray, low: np.ndarray, high: np.ndarray, mean: np.ndarray) -> None:
    # Zero must stay zero, for the padding. A signed input is counted from -128, and a ReLU's output from 0.
    first = -128 if (low < 0).any() else 0
    step = np.maximum(np.maximum(-low / 128, high / (first + 255)), 1e-6)[None, :, None, None]
    ends = (np.float32(first), np.float32(first + 255))
    counted = ov.opset13.fake_quantize(node.input_value(0), ends[0] * step, ends[1] * step, *ends, 256)

    whole, unit = rounded(weights * step)
    node.input(0).replace_source_output(counted.output(0))
    node.input(1).replace_source_output((ov.opset13.convert(ov.opset13.constant(whole), "f32") * unit).output(0))
    lost = ((weights - whole * unit / step).sum((2, 3)) @ mean)[None, :, None, None]
    consumers = node.output(0).get_target_inputs()
    restored = node + lost
    for consumer in consumers:
        consumer.replace_source_output(restored.output(0))


def rounded(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Kernels as int8, and each one's unit. A tap's rounding error goes to the next, so smooth inputs see none."""
    unit = np.maximum(abs(weights).max((1, 2, 3), keepdims=True), 1e-12) / _LARGEST
    running = np.rint((weights / unit).reshape(*weights.shape[:2], -1).cumsum(2))
    return np.diff(running, prepend=0).reshape(weights.shape).astype(np.int8), unit
