"""A network to one `.onnx` model file, and back."""

import json
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from ungrain import card, model, networks
from ungrain.atomic import replacing
from ungrain.errors import ModelError
from ungrain.networks.base import Generator, Inference, Network
from ungrain.runtime import int8
from ungrain.training import ranges

_TOLERANCE = 0.05 / 255


def describe(network: Network, design: dict[str, Any], **history: Any) -> card.Card:
    """A card for `network`. `history` is the part that the network cannot tell."""
    return card.Card(
        network=design,
        channels=network.channels,
        alignment=network.alignment,
        margin=network.margin,
        tile_pixels=network.tile_pixels,
        parameters=sum(weight.numel() for weight in network.parameters()),
        relative=network.relative,
        generator=isinstance(network, Generator),
        **{"description": "", "credits": [], "sidd_scenes": [], "stages": [], **history},
    )


def save(network: Network, description: card.Card, path: Path, examples: Sequence[torch.Tensor] = ()) -> None:
    """Write the model file. It takes its name only once it runs, and loads back, as the network does.

    With `examples`, batches like those that it will meet, the file can also run in int8.
    """
    rounded = networks.build(**description.network)
    rounded.load_state_dict({name: weight.cpu().half() for name, weight in network.state_dict().items()})
    inference = Inference(rounded)
    graph = _trace(inference, description)
    _store_weights_as_half(graph, set(inference.state_dict()))
    properties = {card.KEY: description.to_json()}
    if not network.relative and (found := ranges.measure(rounded, examples)):  # measurements have no upper limit
        properties[int8.KEY] = json.dumps({f"network.{name}{model.HALF}": rows for name, rows in found.items()})
    helper.set_model_props(graph, properties)
    with replacing(path) as partial:
        partial.write_bytes(graph.SerializeToString())
        _verify(inference, description, partial)


def load(name: str | Path) -> tuple[Network, card.Card]:
    """A bundled model or a model file as a PyTorch network."""
    opened = model.Model(name)
    return networks.restore(opened.card.network, opened.weights()), opened.card


def _names(description: card.Card) -> tuple[list[str], list[str]]:
    """Of the graph's inputs and outputs."""
    count = 1 + description.generator
    return ["noisy", "field"][:count], [*model.OUTPUTS][: 2 + count]


def _trace(inference: Inference, description: card.Card) -> onnx.ModelProto:
    step, (inputs, outputs) = description.alignment, _names(description)
    sides = {axis: step * torch.export.Dim(name, min=2) for axis, name in ((2, "rows"), (3, "columns"))}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter warns of its own internals
        program = torch.onnx.export(
            inference,
            tuple(torch.rand(1, description.channels, 6 * step, 5 * step) for _ in inputs),
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=((sides,) * len(inputs),),
            opset_version=18,
            optimize=False,  # it would merge and rename weights, and the runtime optimises anyway
            verbose=False,
        )
    assert program is not None
    traced = program.model_proto
    graph = traced.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        del part.metadata_props[:]  # stack traces, with the paths of whoever trained it
    return traced


def _store_weights_as_half(traced: onnx.ModelProto, names: set[str]) -> None:
    for tensor in traced.graph.initializer:
        if (name := tensor.name) in names:
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), name + model.HALF)
            )
            traced.graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))


def _verify(inference: Inference, description: card.Card, path: Path) -> None:
    shape = (9 * description.alignment, 7 * description.alignment, description.channels)  # not the traced size
    inputs, outputs = _names(description)
    tiles = [np.random.default_rng(seed).normal(mean, 0.05, shape).astype("f4") for seed, mean in enumerate((0.4, 0))]
    tensors = [torch.from_numpy(tile)[None].permute(0, 3, 1, 2) for tile in tiles[: len(inputs)]]
    saved = model.Model(path, precision="float32").runner(*outputs)(*tiles[: len(inputs)])
    with torch.no_grad():
        wanted, reloaded = inference(*tensors), Inference(load(path)[0])(*tensors)
    for name, expected, again, found in zip(outputs, wanted, reloaded, saved, strict=True):
        close = np.allclose(found, expected[0].permute(1, 2, 0).numpy(), rtol=1e-3, atol=_TOLERANCE)
        if not (close and torch.equal(expected, again)):
            raise ModelError(f"export failed: the saved file's {name} differs from PyTorch's")
