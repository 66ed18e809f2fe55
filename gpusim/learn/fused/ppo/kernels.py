"""PPO's sampling and losses. A lane is a sample, and `picks` are the samples' rows in the rollout.

A loss writes its gradient by the network's outputs, and `figures`, a row for each. `shares` is
each sample's weight in the minibatch's mean, and zero for padding.
"""

import math

from gpusim.codegen import Cell, Index, Scalar, absolute, clamp, loop, maximum, to_real, where
from gpusim.codegen.dense.elementary import exp, log
from gpusim.codegen.dense.matrices import LANE, Indices, Longs, Matrix, index_sum
from gpusim.runtime.plans.calls import MatrixKernel

# The actor's figures. The gradient by each action's std follows them.
ACTOR_FIGURES = ("loss/surrogate", "loss/entropy", "learner/kl", "loss/symmetry")
_STD_RANGE = (1e-6, 1e6)  # rsl-rl's
_HALF_LOG_TAU = 0.5 * math.log(2 * math.pi)


def log_sum_exp(count: Index, logits: Matrix) -> Scalar:
    """Of each lane's row."""
    largest: Cell[Scalar] = Cell(logits[LANE, 0])
    for k in loop(count):
        largest.value = maximum(largest.value, logits[LANE, k])
    total: Cell[Scalar] = Cell(0.0)
    for k in loop(count):
        total.value = total.value + exp(logits[LANE, k] - largest.value)
    return largest.value + log(total.value)


@MatrixKernel
def sample_gaussian(
    count: Index,
    means: Matrix,
    noise: Matrix,
    stds: Matrix,
    outputs: Matrix,
    actions: Matrix,
    log_probs: Matrix,
) -> None:
    total: Cell[Scalar] = Cell(0.0)
    for k in loop(count):
        mean, std, error = means[LANE, k], clamp(stds[0, k], *_STD_RANGE), noise[k, LANE]
        outputs[LANE, k], actions[LANE, k] = mean, mean + std * error
        total.value = total.value - (0.5 * error * error + log(std) + _HALF_LOG_TAU)
    log_probs[0, LANE] = total.value


@MatrixKernel
def sample_choice(
    count: Index, logits: Matrix, noise: Matrix, outputs: Matrix, actions: Longs, log_probs: Matrix
) -> None:
    """The last choice before which the probabilities sum to no more than the uniform noise."""
    normalizer = log_sum_exp(count, logits)
    before: Cell[Scalar] = Cell(0.0)
    chosen: Cell[tuple[Scalar, Scalar]] = Cell((0.0, 0.0))
    for k in loop(count):
        outputs[LANE, k] = logit = logits[LANE, k]
        reached = before.value <= noise[0, LANE]
        chosen.value = where(reached, (to_real(k), logit - normalizer), chosen.value)
        before.value = before.value + exp(logit - normalizer)
    actions[0, LANE], log_probs[0, LANE] = chosen.value


def _surrogate(
    log_ratio: Scalar, advantage: Scalar, share: Scalar, clip: Scalar, figures: Matrix
) -> Scalar:
    """-min(r A, clip(r) A). Returns its gradient by the log-probability."""
    ratio = exp(log_ratio)
    free, clipped = ratio * advantage, clamp(ratio, 1.0 - clip, 1.0 + clip) * advantage
    figures[0, LANE] = -share * where(clipped < free, clipped, free)
    figures[2, LANE] = 0.5 * share * log_ratio * log_ratio
    return where(clipped < free, 0.0, -share * free)


@MatrixKernel
def gaussian_loss(
    count: Index,
    means: Matrix,
    picks: Indices,
    shares: Matrix,
    actions: Matrix,
    log_probs: Matrix,
    advantages: Matrix,
    clip: Scalar,
    entropy_coef: Scalar,
    gradients: Matrix,
    figures: Matrix,
    stds: Matrix,
) -> None:
    row, share = picks[0, LANE], shares[0, LANE]
    sums: Cell[tuple[Scalar, Scalar]] = Cell((0.0, 0.0))
    for k in loop(count):
        std, (squares, volume) = clamp(stds[0, k], *_STD_RANGE), sums.value
        error = (actions[row, k] - means[LANE, k]) / std
        figures[index_sum(len(ACTOR_FIGURES), k), LANE] = error  # until the loop below
        sums.value = squares + error * error, volume + (log(std) + _HALF_LOG_TAU)
    squares, volume = sums.value
    log_ratio = -0.5 * squares - volume - log_probs[0, row]
    slope = _surrogate(log_ratio, advantages[0, row], share, clip, figures)
    figures[1, LANE] = -share * (volume + 0.5 * to_real(count))
    for k in loop(count):
        place, free = index_sum(len(ACTOR_FIGURES), k), stds[0, k]
        error, inverse = figures[place, LANE], 1.0 / clamp(free, *_STD_RANGE)
        gradients[LANE, k] = slope * error * inverse
        by_std = (slope * (error * error - 1.0) - entropy_coef * share) * inverse
        figures[place, LANE] = where((free < _STD_RANGE[0]) | (free > _STD_RANGE[1]), 0.0, by_std)


@MatrixKernel
def choice_loss(
    count: Index,
    logits: Matrix,
    picks: Indices,
    shares: Matrix,
    actions: Longs,
    log_probs: Matrix,
    advantages: Matrix,
    clip: Scalar,
    entropy_coef: Scalar,
    gradients: Matrix,
    figures: Matrix,
) -> None:
    row, share = picks[0, LANE], shares[0, LANE]
    action, normalizer = actions[0, row], log_sum_exp(count, logits)

    def log_p_and_one_hot(k: Index) -> tuple[Scalar, Scalar]:
        return logits[LANE, k] - normalizer, where(absolute(to_real(k) - action) < 0.5, 1.0, 0.0)

    sums: Cell[tuple[Scalar, Scalar]] = Cell((0.0, 0.0))
    for k in loop(count):
        (log_p, taken), (log_prob, entropy) = log_p_and_one_hot(k), sums.value
        sums.value = log_prob + taken * log_p, entropy - exp(log_p) * log_p
    log_prob, entropy = sums.value
    slope = _surrogate(log_prob - log_probs[0, row], advantages[0, row], share, clip, figures)
    figures[1, LANE] = -share * entropy
    for k in loop(count):
        log_p, taken = log_p_and_one_hot(k)
        by_entropy = entropy_coef * share * exp(log_p) * (log_p + entropy)
        gradients[LANE, k] = slope * (taken - exp(log_p)) + by_entropy


@MatrixKernel
def mirror_loss(
    count: Index,
    outputs: Matrix,
    expected: Matrix,
    shares: Matrix,
    coef: Scalar,
    gradients: Matrix,
    figure: Matrix,
) -> None:
    """Adds the gradient of the mean squared error of the mirrored half of the samples."""
    share = 2.0 * shares[0, LANE] / to_real(count)
    total: Cell[Scalar] = Cell(0.0)
    for k in loop(count):
        error = outputs[LANE, k] - expected[LANE, k]
        gradients[LANE, k] = gradients[LANE, k] + 2.0 * coef * share * error
        total.value = total.value + error * error
    figure[0, LANE] = share * total.value


@MatrixKernel
def value_loss(
    outputs: Matrix,
    picks: Indices,
    shares: Matrix,
    returns: Matrix,
    old_values: Matrix,
    clip: Scalar,
    coef: Scalar,
    gradients: Matrix,
    figures: Matrix,
) -> None:
    """max((v - R)², (clip(v) - R)²). An infinite `clip` leaves the first."""
    row, share, value = picks[0, LANE], shares[0, LANE], outputs[LANE, 0]
    old, target = old_values[0, row], returns[0, row]
    error, clipped = value - target, old + clamp(value - old, -clip, clip) - target
    held = (absolute(value - old) > clip) & (absolute(clipped) > absolute(error))
    figures[0, LANE] = share * where(held, clipped * clipped, error * error)
    gradients[LANE, 0] = where(held, 0.0, 2.0 * coef * share * error)
