import json

import numpy as np
import onnx
import pytest
import torch
from pictures import noisy

import ungrain
from ungrain.model import Model, bundled
from ungrain.runtime.gpu import GpuRunner


@pytest.mark.parametrize("name", list(bundled()))
def test_the_cpu_runtime_agrees_with_pytorch(name):
    model, tile = Model(name, precision="float32"), (noisy(64, 88) / 255).astype("f4")
    tile = tile[..., : model.card.channels]
    expected = GpuRunner(model.card.network, model.weights(), torch.device("cpu"))(tile, outputs=range(3))
    for found, wanted in zip(model.runner("noise", "sigma", "error")(tile), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5)


@pytest.mark.parametrize("name", list(bundled()))
def test_a_bundled_model_is_a_small_valid_file_that_credits_its_data(name):
    model = Model(name)
    onnx.checker.check_model(model.onnx)
    assert len(model.onnx) < 5e6
    assert model.card.credits and model.card.stages
    assert b"site-packages" not in model.onnx


def test_a_failing_device_falls_back_to_the_cpu():
    model, tile = Model("photo"), np.zeros((16, 16, 3), "f4")
    runner = GpuRunner(model.card.network, model.weights(), torch.device("cpu"))
    runner._device = torch.device("meta")  # tensors there cannot meet the network's
    with pytest.warns(UserWarning, match="goes on with the CPU"):
        assert runner(tile, outputs=[0])[0].shape == tile.shape


@pytest.mark.parametrize(("device", "message"), [("cuda:63", "there is no cuda:63"), ("tpu", "unknown device")])
def test_a_missing_device_is_named(device, message):
    with pytest.raises(ungrain.UngrainError, match=message):
        ungrain.Denoiser(device=device)


@pytest.mark.parametrize(
    ("card", "message"),
    [(json.dumps({"format": 99}), "upgrade ungrain"), ("{", "card is damaged"), (None, "no ungrain card")],
)
def test_a_foreign_model_is_refused(tmp_path, card, message):
    graph = onnx.load(bundled()["photo"])
    onnx.helper.set_model_props(graph, {} if card is None else {"ungrain": card})
    onnx.save(graph, tmp_path / "m.onnx")
    with pytest.raises(ungrain.UngrainError, match=message):
        ungrain.Denoiser(tmp_path / "m.onnx")


@pytest.mark.parametrize("length", [0, 10, 500_000])
def test_a_cut_off_model_is_refused(tmp_path, length):
    (tmp_path / "m.onnx").write_bytes(bundled()["photo"].read_bytes()[:length])
    with pytest.raises(ungrain.UngrainError, match="not a readable ONNX file"):
        ungrain.Denoiser(tmp_path / "m.onnx")


def test_the_models_command(command):
    assert "photo" in command("models")[1]
    assert json.loads(command("models", "photo")[1])["format"] == 1
