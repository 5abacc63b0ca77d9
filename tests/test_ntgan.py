import numpy as np
import pytest
import torch
from pictures import clean, noisy, save

import ungrain
from ungrain import networks
from ungrain.networks.ntgan_parts import ChannelAttention, Discriminator
from ungrain.noise import pseudo
from ungrain.training import export, ntgan, recipe
from ungrain.training.batches import Sampler

SMALL = ["network.widths=[8,8,8]", "ntgan.discriminator_width=4", "batch.size=2", "batch.side=32"]


def count(module):
    return sum(weight.numel() for weight in module.parameters())


def settings(*more):
    return [word for setting in (*SMALL, *more) for word in ("--set", setting)]


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / "clean/a.png", clean())
    save(tmp_path / "noisy/b.png", noisy())
    return tmp_path


def contest(folder, name, *more):
    chosen = recipe.load(recipe.locate(name), [*SMALL, *more])
    torch.manual_seed(0)
    network = networks.build(**chosen.network.model_dump(exclude_none=True))
    patches = Sampler(chosen.data, chosen, folder, network.channels).batch(0, range(2), torch.device("cpu"))
    return ntgan.Objective(network, chosen.loss, chosen.ntgan), patches


def test_the_papers_networks_have_the_papers_size():
    generator = networks.build("ntgan-paper").d_net
    unused_taps = 8 * 64 * 4  # the authors' 3 x 3 convolution on a 1 x 1 map
    assert count(generator["image"][0]) == 302_731 - unused_taps
    assert count(generator["noise"]) == 2_146_560
    assert count(Discriminator(3, 64)) == pytest.approx(2.77e6, rel=0.002)
    assert Discriminator(3, 4)(torch.rand(1, 6, 64, 128)).shape == (1, 1, 4, 8)


def test_windowed_attention_is_global_on_a_training_patch():
    unit, x = ChannelAttention(8, cell=8, window=15), torch.randn(2, 8, 64, 64) + torch.randn(2, 8, 1, 1)
    expected = unit.excite(unit.slope(unit.squeeze(x.mean((2, 3), keepdim=True)))).sigmoid()
    torch.testing.assert_close(unit(x), expected.expand_as(x))


@pytest.mark.parametrize("architecture", ["ntgan-paper", "ntgan-compact"])
def test_level_zero_adds_nothing_and_the_long_connection_adds_the_field(architecture):
    network, picture, field = networks.build(architecture, widths=[8, 8, 8]), *torch.rand(2, 1, 3, 32, 32)
    for weight in network.parameters():
        torch.nn.init.normal_(weight, 0, 0.1)
    assert network(picture, 0 * field).grain.abs().max() < 1e-6
    linked, network.linked = network(picture, field).grain, False
    torch.testing.assert_close(linked - network(picture, field).grain, field)


def test_the_pseudo_level_map_is_the_level_in_linear_light():
    picture = np.linspace(0.3, 0.7, 64, dtype="f4")[:, None, None].repeat(64, 1).repeat(3, 2)
    for seed in range(8):
        noise, level = pseudo.draw(picture, np.random.default_rng(seed))
        assert (np.diff(level[:, 0], axis=0) > 0).all() and level.max() < np.hypot(0.06, 0.03)
        assert 0.5 < noise.std() / level.mean() < 2.5 and abs(noise.mean()) < 0.2 * noise.std()


def test_the_gaussian_pairs_have_independent_noises(folder):
    _, patches = contest(folder, "ntgan-gaussian")
    noises = torch.stack([patches.noisy - patches.clean, patches.target - patches.clean, patches.field]).flatten(1)
    assert (torch.corrcoef(noises) - torch.eye(3)).abs().max() < 0.1
    assert ((patches.target - patches.clean) / patches.level).std() == pytest.approx(1, abs=0.06)


def test_the_literal_targets_hold_the_inputs_own_noise(folder):
    _, patches = contest(folder, "ntgan-real")
    assert torch.equal(patches.noisy, patches.clean)


@pytest.mark.parametrize("name", ["ntgan-gaussian", "ntgan-gaussian-compact"])
def test_each_loss_reaches_only_its_own_player(folder, name):
    def gradients(weight):
        objective, patches = contest(folder, name, f"ntgan.adversarial={weight}")
        objective(patches).backward()
        players = (objective.network, objective.discriminator)
        return [torch.cat([w.grad.ravel() for w in player.parameters() if w.grad is not None]) for player in players]

    (generator, judge), (other_generator, same_judge) = gradients(1), gradients(2)
    assert judge.any() and torch.equal(judge, same_judge) and not torch.equal(generator, other_generator)


def test_the_long_connection_is_linked_late(folder):
    objective, _ = contest(folder, "ntgan-real")
    for done, linked in ((0.5, False), (1 - 2999 / 1e6, True)):
        objective.advance(done)
        assert objective.network.linked is linked


@pytest.mark.parametrize(
    "change",
    [
        "network.spatial_attention=false",
        "network.channel_attention=false",
        "network.residual_on_residual=false",
        "ntgan.adversarial=0",
        "ntgan.reconstruct=clean",
    ],
)
@pytest.mark.parametrize("name", ["ntgan-gaussian", "ntgan-gaussian-compact"])
def test_each_ablation_changes_the_loss(folder, name, change):
    losses = []
    for more in ([], [change]):
        objective, patches = contest(folder, name, *more)
        losses.append(objective(patches).item())
    assert np.isfinite(losses).all() and losses[0] != losses[1]


def test_the_papers_generator_trains_exports_and_transfers(folder, command):
    assert command("train", "ntgan-semi", "--steps", 2, *settings())[0] == 0
    assert np.isfinite(ungrain.Denoiser("ntgan-semi.onnx").run(noisy(20, 30)).error).all()
    assert ungrain.transfer(clean(20, 30), sigma=9, model="ntgan-semi.onnx").shape == (20, 30, 3)


def test_a_generator_starts_as_the_denoiser_that_it_is_made_from(folder):
    from ungrain.training.session import _starting_point

    generator = _starting_point(recipe.load(recipe.locate("ntgan")))[0]
    picture, field = torch.rand(2, 1, 3, 32, 32)
    torch.testing.assert_close(generator(picture).noise, export.load("photo")[0](picture).noise)
    torch.testing.assert_close(generator(picture, field).grain, field)


def test_ntgan_needs_a_generator(folder, command):
    status, _, errors = command("train", "ntgan-real", *settings("network.architecture=paper"))
    assert status == 2 and "needs a generator" in errors
