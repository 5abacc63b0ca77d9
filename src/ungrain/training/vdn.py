"""VDN's objective (Yue et al., 2019). Equation numbers are the paper's; docs/vdn.md lists the departures."""

import math

import torch
from torch import Tensor, nn

from ungrain.networks.base import Network, Posterior
from ungrain.training.batches import Patches
from ungrain.training.recipe import Loss
from ungrain.training.revival import dormancy


def _exp(x: Tensor) -> Tensor:
    return (x * math.log2(math.e)).exp2()  # PyTorch's exp is several times slower on AMD processors


def lower_bound_terms(
    *,
    noise: Tensor,
    miss: Tensor,
    m2: Tensor,
    alpha: Tensor,
    log_beta: Tensor,
    xi: Tensor,
    epsilon2: Tensor,
    window: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Per value: minus Eq. 10, Eq. 11 and Eq. 12. `noise` is y - mu and `miss` is mu - x."""
    alpha0, beta0 = window**2 / 2 - 1, window**2 / 2 * xi  # Eq. 3
    precision, digamma, ratio = alpha * _exp(-log_beta), alpha.digamma(), m2 / epsilon2
    likelihood = (math.log(2 * math.pi) + log_beta - digamma + precision * (noise.square() + m2)) / 2
    kl_image = (miss.square() / epsilon2 + ratio - ratio.log() - 1) / 2
    kl_variance = (
        ((alpha - alpha0) * digamma + math.lgamma(alpha0) - alpha.lgamma() - alpha)
        + alpha0 * (log_beta - beta0.log())
        + precision * beta0
    )
    return likelihood, kl_image, kl_variance


def prior_width(squared_error: Tensor, options: Loss) -> Tensor:
    """Epsilon squared of Eq. 2. The paper's is a constant; here it may also follow the present error.

    Following a patch's error makes each patch count by its gain in dB, however weak its noise. Following each
    pixel's too makes the prior heavy-tailed, so that a few hard pixels do not swamp the gradient.
    """
    scale = squared_error.mean((1, 2, 3), keepdim=True)
    if options.heavy_tails:
        product = scale * (squared_error.mean(1, keepdim=True) + 0.1 * scale)
        scale = product * (product + 1e-30).rsqrt()
    return options.epsilon2 + options.relative * scale


def loss(
    posterior: Posterior,
    noisy: Tensor,
    clean: Tensor,
    xi: Tensor,
    options: Loss,
    weight: Tensor | float = 1,
    doubt: Tensor | float = 0,
) -> Tensor:
    """The negative lower bound (Eq. 9) as a mean over values, plus the term that trains the error bar.

    A patch's `weight` narrows its prior, so that its squared error counts for that much more. `doubt` stays out
    of `miss`: an offset that no picture shows would add nothing to D-Net's gradient but a great deal of noise.
    """
    miss = noisy - posterior.noise - clean
    squared = (miss.detach() - doubt).square()
    epsilon2 = prior_width(squared, options) / weight

    alpha = (
        squared.new_tensor((options.window**2 - 1) / 2) if posterior.log_alpha is None else posterior.log_alpha.exp()
    )
    log_beta = posterior.log_variance + alpha.log1p()
    best_m2 = 1 / (1 / epsilon2 + alpha * _exp(-log_beta.detach()))
    m2 = best_m2 if posterior.log_m2 is None else posterior.log_m2.exp()

    noise = posterior.noise
    if options.kind == "mse":  # D-Net then learns from Eq. 11 alone, which is the squared error
        noise = noise.detach()
    terms = lower_bound_terms(
        noise=noise,
        miss=miss,
        m2=m2,
        alpha=alpha,
        log_beta=log_beta,
        xi=xi.clamp(min=options.least_variance),
        epsilon2=epsilon2,
        window=options.window,
    )
    # A Gaussian likelihood of the real error: least where exp(log_error) is its expected square.
    error_bar = posterior.log_error + (squared + options.least_variance) * _exp(-posterior.log_error)
    return torch.stack([term.mean() for term in (*terms, error_bar)]).sum()


class Objective(nn.Module):
    """A network and its loss on a batch: what the loop trains."""

    discriminator: nn.Module | None

    def __init__(self, network: Network, options: Loss) -> None:
        super().__init__()
        self.network, self.options, self.discriminator = network, options, None

    def advance(self, done: float) -> None:
        """Told, before each step, the share of the budget that is spent."""

    def forward(self, patches: Patches) -> Tensor:
        with dormancy(self.network, watch=self.options.keep_alive > 0) as dormant:
            posterior = self.network(patches.noisy)
        total = loss(posterior, patches.noisy, patches.clean, patches.xi, self.options, patches.weight, patches.doubt)
        total = total + self.options.keep_alive * sum(dormant)
        if patches.sources is None:
            return total
        # Not in the paper: the least squared error dims every spot a little, and this sum over them finds that out.
        miss = patches.noisy - posterior.noise - patches.clean
        lost = (miss * patches.sources).sum((1, 2, 3), keepdim=True)
        return total + (lost.square() / miss[0].numel() / prior_width(miss.detach().square(), self.options)).mean() / 2
