import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ungrain import networks
from ungrain.networks.base import Posterior
from ungrain.training import vdn
from ungrain.training.batches import local_variance
from ungrain.training.recipe import Loss

PAPER = Loss(epsilon2=5e-5, relative=0, least_variance=1e-10)


def terms(*, alpha, beta, window=7, **values):
    tensors = {name: torch.tensor(value, dtype=torch.float64) for name, value in (values | {"alpha": alpha}).items()}
    log_beta = torch.tensor(beta, dtype=torch.float64).log()
    return [term.item() for term in vdn.lower_bound_terms(**tensors, log_beta=log_beta, window=window)]


def test_the_lower_bound_at_a_known_point():
    found = terms(alpha=20, beta=0.2, xi=0.012, noise=0.1, miss=0.01, m2=4e-5, epsilon2=5e-5)
    assert found == pytest.approx([-0.8690424191, 1.0115717757, 0.6431095264], abs=1e-9)


@given(
    alpha=st.floats(5, 60),
    beta=st.floats(0.01, 1),
    xi=st.floats(1e-3, 0.05),
    noise=st.floats(-0.3, 0.3),
    miss=st.floats(-0.05, 0.05),
    window=st.sampled_from([3, 7, 11]),
)
def test_the_lower_bound_against_numerical_integration(alpha, beta, xi, noise, miss, window):
    m2, epsilon2 = 2e-4, 5e-5
    q_z, q_variance = stats.norm(0, m2**0.5), stats.invgamma(alpha, scale=beta)  # with mu at 0
    z = np.linspace(-0.15, 0.15, 201)
    variance = np.geomspace(q_variance.ppf(1e-14), q_variance.isf(1e-14), 401)
    z_mass, variance_mass = q_z.pdf(z), q_variance.pdf(variance) * variance
    z_mass, variance_mass = z_mass / z_mass.sum(), variance_mass / variance_mass.sum()
    prior = stats.invgamma(window**2 / 2 - 1, scale=window**2 * xi / 2)
    expected = [
        -z_mass @ stats.norm(z[:, None], variance**0.5).logpdf(noise) @ variance_mass,
        z_mass @ (q_z.logpdf(z) - stats.norm(-miss, epsilon2**0.5).logpdf(z)),
        variance_mass @ (q_variance.logpdf(variance) - prior.logpdf(variance)),
    ]
    found = terms(alpha=alpha, beta=beta, xi=xi, noise=noise, miss=miss, m2=m2, epsilon2=epsilon2, window=window)
    assert found == pytest.approx(expected, rel=1e-6, abs=1e-6)


def test_the_priors_window():
    impulse = np.zeros((15, 15, 1), np.float32)
    impulse[7, 7] = 1
    taps = [0.10629, 0.14032, 0.16577, 0.17524, 0.16577, 0.14032, 0.10629]
    np.testing.assert_allclose(local_variance(impulse, 7)[4:11, 4:11, 0], np.outer(taps, taps), atol=1e-5)


def test_the_loss_is_least_at_the_true_variance_and_error():
    """With alpha and m2 at their closed forms, the mode is the noise's variance, and no gradient is left on them."""
    ones = torch.ones(1, 1, 2, 2, dtype=torch.float64)
    variance, m2 = 0.01, 1 / (1 / 5e-5 + 24 / (25 * 0.01))
    logs = [(ones * np.log(value)).requires_grad_() for value in (variance, 0.02**2, m2, 24)]
    arguments = (0.62 * ones, 0.5 * ones, variance * ones, PAPER)
    full = vdn.loss(Posterior(0.1 * ones, *logs), *arguments)
    assert all(gradient.abs().max() < 1e-3 for gradient in torch.autograd.grad(full, logs))
    assert vdn.loss(Posterior(0.1 * ones, *logs[:2]), *arguments).item() == pytest.approx(full.item())


def test_plain_mse_is_an_option():
    noisy, clean, noise = torch.rand(3, 2, 3, 4, 4).unbind()
    flat = torch.zeros_like(noisy)
    options = PAPER.model_copy(update={"kind": "mse"})
    loss = vdn.loss(Posterior(noise.requires_grad_(), flat - 9, flat), noisy, clean, flat + 0.01, options)
    expected = (noisy - noise - clean).square().mean() / (2 * 5e-5)
    torch.testing.assert_close(torch.autograd.grad(loss, noise), torch.autograd.grad(expected, noise))


def test_the_papers_networks_have_the_papers_size():
    network = networks.build("paper")
    counts = [sum(weight.numel() for weight in part.parameters()) for part in (network.d_net, network.s_net.sigma)]
    assert counts == [7_700_742, 116_038]
