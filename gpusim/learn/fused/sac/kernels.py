"""SAC's sampling and losses, as rsl-rl has them. A lane is a sample.

`noise`, `odds` and `targets` have a row for each action or bin. A critic with one bin predicts the
mean return, and one with more is `categorical`: over returns evenly spaced within ± `limit`.
"""

import math

from gpusim.codegen import (
    Cell,
    Index,
    Scalar,
    absolute,
    clamp,
    floor,
    loop,
    minimum,
    to_real,
    where,
)
from gpusim.codegen.dense.elementary import exp, log, tanh
from gpusim.codegen.dense.matrices import LANE, Matrix, as_index, index_sum
from gpusim.codegen.functions import maximum
from gpusim.codegen.memory import in_bounds
from gpusim.runtime.plans.calls import MatrixKernel

ACTOR_FIGURES = ("loss/actor", "loss/alpha", "learner/mean_policy_entropy")
CRITIC_FIGURES = ("loss/critic", "learner/mean_critic_q_value")  # each critic gives half
_LOG_STDS = (-5.0, 2.0)  # rsl-rl's range, which a tanh maps the actor's output onto
_HALF_RANGE = (_LOG_STDS[1] - _LOG_STDS[0]) / 2


def _gaussian(count: Index, outputs: Matrix, k: Index) -> tuple[Scalar, Scalar, Scalar]:
    """An action's mean, the log of its std, and the slope of that by the actor's output."""
    unit = tanh(outputs[LANE, index_sum(count, k)])
    log_std = _LOG_STDS[0] + _HALF_RANGE * (1.0 + unit)
    return outputs[LANE, k], log_std, _HALF_RANGE * (1.0 - unit * unit)


def _bin_value(bins: Index, limit: Scalar, k: Index) -> Scalar:
    return limit * (2.0 * to_real(k) / (to_real(bins) - 1.0) - 1.0)


@MatrixKernel
def sample_squashed(
    count: Index,
    outputs: Matrix,
    noise: Matrix,
    log_volume: Scalar,
    actions: Matrix,
    copy: Matrix,
    log_probs: Matrix,
) -> None:
    """tanh(mean + std noise), for both critics. `log_volume` is that of the actions' scales."""
    total: Cell[Scalar] = Cell(-log_volume)
    for k in loop(count):
        (mean, log_std, _), error = _gaussian(count, outputs, k), noise[k, LANE]
        free = mean + exp(log_std) * error
        actions[LANE, k] = copy[LANE, k] = tanh(free)
        size = absolute(free)
        log_slope = 2.0 * (math.log(2) - size - log(1.0 + exp(-2.0 * size)))
        log_density = -0.5 * error * error - log_std - 0.5 * math.log(2 * math.pi)
        total.value = total.value + (log_density - log_slope)
    log_probs[0, LANE] = total.value


@MatrixKernel
def expectation(
    bins: Index, limit: Scalar, logits: Matrix, odds: Matrix, values: Matrix, *, categorical: bool
) -> None:
    """The softmax of a critic's outputs, and its mean return."""
    if not categorical:
        values[0, LANE] = logits[LANE, 0]
        return
    largest: Cell[Scalar] = Cell(logits[LANE, 0])
    for k in loop(bins):
        odds[k, LANE] = logit = logits[LANE, k]
        largest.value = maximum(largest.value, logit)
    total: Cell[Scalar] = Cell(0.0)
    for k in loop(bins):
        odds[k, LANE] = weight = exp(odds[k, LANE] - largest.value)
        total.value = total.value + weight
    scale = 1.0 / total.value
    mean: Cell[Scalar] = Cell(0.0)
    for k in loop(bins):
        odds[k, LANE] = chance = odds[k, LANE] * scale
        mean.value = mean.value + chance * _bin_value(bins, limit, k)
    values[0, LANE] = mean.value


@MatrixKernel
def bootstrap(
    bins: Index,
    limit: Scalar,
    first_odds: Matrix,
    second_odds: Matrix,
    values: Matrix,
    log_probs: Matrix,
    log_alpha: Matrix,
    rewards: Matrix,
    discounts: Matrix,
    targets: Matrix,
    *,
    categorical: bool,
) -> None:
    """reward + discount (return - alpha log p), from the critic that expects less.

    Each bin's chance is shared between the two bins around where it lands (Bellemare et al. 2017).
    """
    discount, first, second = discounts[0, LANE], values[0, LANE], values[1, LANE]
    shift = rewards[0, LANE] - discount * exp(log_alpha[0, 0]) * log_probs[0, LANE]
    if not categorical:
        targets[0, LANE] = shift + discount * minimum(first, second)
        return
    for k in loop(bins):
        targets[k, LANE] = 0.0
    last = to_real(bins) - 1.0
    for k in loop(bins):
        chance = where(second < first, second_odds[k, LANE], first_odds[k, LANE])
        landing = clamp(shift + discount * _bin_value(bins, limit, k), -limit, limit)
        position = (landing + limit) * (0.5 * last / limit)
        lower = in_bounds(floor(position), last - 1.0)
        upper_share = chance * (position - lower)
        for row, share in ((lower, chance - upper_share), (lower + 1.0, upper_share)):
            targets[as_index(row), LANE] = targets[as_index(row), LANE] + share


@MatrixKernel
def critic_loss(
    bins: Index,
    odds: Matrix,
    values: Matrix,
    targets: Matrix,
    shares: Matrix,
    gradients: Matrix,
    figures: Matrix,
    *,
    categorical: bool,
) -> None:
    """The cross-entropy or the squared error, halved for the mean over two critics."""
    share, value = 0.5 * shares[0, LANE], values[0, LANE]
    figures[1, LANE] = share * value
    if not categorical:
        error = value - targets[0, LANE]
        figures[0, LANE], gradients[LANE, 0] = share * error * error, 2.0 * share * error
        return
    total: Cell[Scalar] = Cell(0.0)
    for k in loop(bins):
        chance, target = odds[k, LANE], targets[k, LANE]
        gradients[LANE, k] = share * (chance - target)
        total.value = total.value - target * log(chance)
    figures[0, LANE] = share * total.value


@MatrixKernel
def lower_value_gradient(
    bins: Index,
    limit: Scalar,
    odds: Matrix,
    values: Matrix,
    which: Index,
    shares: Matrix,
    gradients: Matrix,
    *,
    categorical: bool,
) -> None:
    """Of -min(Q0, Q1), by the outputs of critic number `which`."""
    lower = where(values[1, LANE] < values[0, LANE], 1.0, 0.0)
    slope = where(absolute(lower - to_real(which)) < 0.5, -shares[0, LANE], 0.0)
    if not categorical:
        gradients[LANE, 0] = slope
        return
    value = values[which, LANE]
    for k in loop(bins):
        gradients[LANE, k] = slope * odds[k, LANE] * (_bin_value(bins, limit, k) - value)


@MatrixKernel
def actor_loss(
    count: Index,
    outputs: Matrix,
    noise: Matrix,
    first_slopes: Matrix,
    second_slopes: Matrix,
    values: Matrix,
    log_probs: Matrix,
    log_alpha: Matrix,
    target_entropy: Scalar,
    shares: Matrix,
    gradients: Matrix,
    figures: Matrix,
) -> None:
    """alpha log p - min(Q0, Q1). The slopes are each critic's part of its gradient by the actions.

    The loss of alpha, alpha (entropy - target), is also its own gradient by log alpha.
    """
    share, log_prob = shares[0, LANE], log_probs[0, LANE]
    weight = share * exp(log_alpha[0, 0])
    figures[0, LANE] = weight * log_prob - share * minimum(values[0, LANE], values[1, LANE])
    figures[1, LANE], figures[2, LANE] = -weight * (log_prob + target_entropy), -share * log_prob
    for k in loop(count):
        mean, log_std, slope = _gaussian(count, outputs, k)
        spread = exp(log_std) * noise[k, LANE]
        action, by_action = tanh(mean + spread), first_slopes[LANE, k] + second_slopes[LANE, k]
        gradients[LANE, k] = by_mean = by_action * (1.0 - action * action) + 2.0 * weight * action
        gradients[LANE, index_sum(count, k)] = (by_mean * spread - weight) * slope
