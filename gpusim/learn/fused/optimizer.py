"""The step of `learn.optimizer.Optimizer` as stages of a plan, on that optimiser's own state."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from gpusim.learn.fused import kernels
from gpusim.learn.fused.basis import SparseMap, plain_matrix
from gpusim.learn.fused.gradient import Gradient
from gpusim.learn.fused.network import PackedLayer
from gpusim.learn.optimizer import ADAM_EPS, MOMENTUM, NEWTON_SCHULZ_STEPS, QUINTIC, Optimizer
from gpusim.learn.ranks import Ranks
from gpusim.runtime.plans.blocks import ROUND, Block, Word, aligned_zeros
from gpusim.runtime.plans.calls import Call, padded, pitch_for, product, vector_width
from gpusim.runtime.plans.plan import CallPlan, Job, Stage

_ONE = Block.of(np.ones(1, np.float32))
_CLIP_EPS = 1e-6  # as in torch.nn.utils.clip_grad_norm_
_LEAST_NORM = 1e-7  # as in `orthogonalized`


@dataclass(frozen=True)
class TrainedTensor:
    """A parameter, where its gradient comes from, and the calls that update its copies."""

    parameter: Tensor
    source: Tensor
    from_source: SparseMap
    pack: Sequence[Call] = ()
    layer: PackedLayer | None = None  # if it is that layer's matrix


def trained_layers(gradient: Gradient) -> list[TrainedTensor]:
    found = []
    for layer in gradient.network.layers:
        weight, bias = layer.plain_gradients()
        pack = [layer.pack_forward, *layer.pack_backward]
        found.append(TrainedTensor(layer.linear.weight, gradient.total, weight, pack, layer))
        found.append(TrainedTensor(layer.linear.bias, gradient.total, bias, [layer.pack_bias]))
    return found


def blend(count: int, y: Block, keep: float, x: Block, gain: float, factor: Block = _ONE) -> Call:
    """y = keep y + gain factor x."""
    return kernels.add_scaled(count, y, keep, x, gain, factor)


class FusedOptimizer:
    """Each of `groups` has its gradient clipped by itself. A plan takes `steps` steps at a go."""

    def __init__(
        self,
        optimizer: Optimizer,
        groups: Sequence[Sequence[TrainedTensor]],
        max_grad_norm: float | None,
        steps: int = 1,
    ) -> None:
        self._optimizer, self._groups, self._max_norm = optimizer, groups, max_grad_norm
        parameters = [trained.parameter for group in groups for trained in group]
        self.gradients = {p: aligned_zeros(padded(p.numel())) for p in parameters}
        states = [optimizer.state[p] for p in parameters]
        self._counts = [state["step"].numpy() for state in states if "step" in state]
        self._corrections = np.zeros((steps, 2), np.float32)
        self._step_number: Word = ROUND if steps > 1 else 0

    def count_steps(self) -> None:
        """Before the plan takes its steps."""
        steps = len(self._corrections)
        taken = float(self._counts[0]) + np.arange(1, steps + 1)
        self._corrections[:, 0] = 1 / (1 - MOMENTUM**taken)
        self._corrections[:, 1] = 1 / np.sqrt(1 - self._optimizer.beta2**taken)
        for count in self._counts:
            count += steps

    def stages(self) -> list[Stage]:
        """A task for each parameter. Clipping needs all the gradients first, in a stage before."""
        gradients: list[tuple[int, list[Call]]] = []
        steps = []
        for group in self._groups:
            squares = Block.of(aligned_zeros(len(group), vector_width()))
            for k, trained in enumerate(group):
                size, flat = trained.parameter.numel(), self.gradients[trained.parameter]
                calls = [trained.from_source.call(Block.of(trained.source), Block.of(flat))]
                if self._max_norm:
                    gradients.append((size, [*calls, _squares(flat, squares.at(k))]))
                    calls = _rescale(flat, squares, self._max_norm, _CLIP_EPS, 1.0)
                steps.append((size, [*calls, *self._step(trained), *trained.pack]))
        return [_largest_first(gradients), _largest_first(steps)]

    def _step(self, trained: TrainedTensor) -> list[Call]:
        optimizer, parameter = self._optimizer, trained.parameter
        size, state = parameter.numel(), optimizer.state[parameter]
        weights, rate = Block.of(parameter), Block.of(optimizer.rate)
        gradient = Block.of(self.gradients[parameter])
        if "momentum_buffer" not in state:
            moments = Block.of(state["exp_avg"]), Block.of(state["exp_avg_sq"])
            corrections = Block.of(self._corrections).at(self._step_number)
            settings = rate, corrections, 1 - MOMENTUM, 1 - optimizer.beta2
            return [kernels.adam(size, weights, gradient, *moments, *settings, ADAM_EPS)]
        assert trained.layer is not None
        momentum, direction = Block.of(state["momentum_buffer"]), Block.of(aligned_zeros(size))
        return [
            blend(size, momentum, MOMENTUM, gradient, 1 - MOMENTUM),
            blend(size, direction, 0.0, gradient, 1 - MOMENTUM),
            blend(size, direction, 1.0, momentum, MOMENTUM),  # Nesterov's
            *_orthogonalize(trained.layer, direction),
            blend(size, weights, 1.0, direction, -optimizer.muon_gain(parameter), rate),
        ]


class GradientStep:
    """`backward` fills the chunks of `gradients`. They are summed, and the optimisers step.

    `extra` jobs may read the sums. Between the two halves, ranks average their gradients.
    """

    def __init__(
        self,
        backward: Stage,
        gradients: Sequence[Gradient],
        optimizers: Sequence[FusedOptimizer],
        ranks: Ranks,
        threads: int,
        extra: Stage = (),
    ) -> None:
        self._gradients, self._optimizers, self._ranks = gradients, optimizers, ranks
        learning: list[Stage] = [
            backward,
            [job for gradient in gradients for job in gradient.sum_chunks()],
        ]
        clipping, stepping = (
            [job for stage in stages for job in stage]
            for stages in zip(*(optimizer.stages() for optimizer in optimizers), strict=True)
        )
        steps: list[Stage] = [clipping, [*stepping, *extra]]
        halves = [[*learning, *steps]] if ranks.size == 1 else [learning, steps]
        self._plans = [CallPlan(stages, threads) for stages in halves]

    def run(self, first_round: int = 0, rounds: int = 1) -> None:
        """`rounds` is the optimisers' number of steps."""
        for optimizer in self._optimizers:
            optimizer.count_steps()
        if self._ranks.size == 1:
            self._plans[0].run(first_round, rounds)
            return
        for k in range(first_round, first_round + rounds):
            self._plans[0].run(k)
            for gradient in self._gradients:
                self._ranks.mean(gradient.total)
            self._plans[1].run(k)


def _largest_first(tasks: list[tuple[int, list[Call]]]) -> Stage:
    return [Job(calls) for _, calls in sorted(tasks, key=lambda task: -task[0])]


def _squares(flat: Tensor, out: Block) -> Call:
    width = vector_width()
    return kernels.sum_squares(width, len(flat) // width, Block.of(flat).with_pitch(width), out)


def _rescale(flat: Tensor, squares: Block, norm: float, eps: float, most: float) -> list[Call]:
    factor, values = Block.of(aligned_zeros(1)), Block.of(flat)
    return [
        kernels.factor_to_norm(1, squares.tensor.numel(), squares, norm, eps, most, factor),
        blend(len(flat), values, 0.0, values, 1.0, factor),
    ]


def _orthogonalize(layer: PackedLayer, matrix: Block) -> list[Call]:
    """In place. A tied matrix is two blocks, and each is iterated alone for an eighth the work."""
    tall, layouts, start = [], [], 0
    for block in layer.blocks:
        wide = block.places.shape[1] < block.places.shape[2]
        pitch = pitch_for(min(block.places.shape[1:]))
        tall.append((block.transposed() if wide else block).padded_to(pitch))
        layouts.append((start, 1, pitch) if wide else (start, pitch, 1))
        start += tall[-1].places[0].size
    flat, squares = aligned_zeros(start), Block.of(aligned_zeros(vector_width()))
    x, y = Block.of(flat), Block.of(aligned_zeros(start))
    calls = [SparseMap.joined(tall).call(matrix, x), _squares(flat, squares)]
    calls += _rescale(flat, squares, 1.0, 0.0, 1 / _LEAST_NORM)
    for block, (first, *_) in zip(layer.blocks, layouts, strict=True):
        columns, rows = sorted(block.places.shape[1:])
        pair = [both.at(0, first).with_pitch(pitch_for(columns)) for both in (x, y)]
        calls += _newton_schulz(rows, columns, *pair)
    result = y if NEWTON_SCHULZ_STEPS % 2 else x
    return [*calls, plain_matrix(layer.outputs, layer.inputs, layouts).call(result, matrix)]


def _newton_schulz(rows: int, columns: int, x: Block, y: Block) -> list[Call]:
    """X <- X (a I + b G + c G G), where G = X'X. Each step writes to the other of `x` and `y`."""
    gram, factor, identity = (Block.of(aligned_zeros(columns, x.pitch)) for _ in range(3))
    identity.tensor[:, :columns].fill_diagonal_(1.0)
    (a, b, c), size, calls = QUINTIC, columns * x.pitch, []
    for _ in range(NEWTON_SCHULZ_STEPS):
        calls += [
            product((columns, rows, columns), x, x, gram, transpose_a=True),
            product((columns, columns, columns), gram, gram, factor),
            blend(size, factor, c, gram, b),
            blend(size, factor, 1.0, identity, a),
            product((rows, columns, columns), x, factor, y),
        ]
        x, y = y, x
    return calls
