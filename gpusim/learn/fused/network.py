"""An rsl-rl MLP as calls of kernels, on a tile of samples that stays in a core's cache.

The weights remain the model's tensors. The products read copies of them, which are padded, in
the basis of the mirror, and laid out for the forward and for the backward pass.
"""

from itertools import pairwise

import numpy as np
from rsl_rl.models import MLPModel
from torch import nn

from gpusim.env.mirror import Reflection
from gpusim.learn.fused import kernels
from gpusim.learn.fused.basis import Basis, SparseMap, matrix_block, plain_matrix
from gpusim.learn.symmetry import reversal
from gpusim.runtime.plans.blocks import Block, Word, aligned_zeros, per_thread
from gpusim.runtime.plans.calls import Call, padded, pitch_for, product


class PackedLayer:
    """The forward copy has a row for each input: the odd block, the even block, and the bias.

    A gradient has that layout too, and is at `start` in its network's.
    """

    def __init__(self, linear: nn.Linear, inputs: Basis, outputs: Basis, start: int) -> None:
        self.linear, self.inputs, self.outputs, self.start = linear, inputs, outputs, start
        self._parts = list(zip(inputs.parts, outputs.parts, strict=True))
        self.blocks = [matrix_block(after, before, inputs.size) for before, after in self._parts]
        self._depths = [part.size + (k == 0) for k, part in enumerate(inputs.parts)]
        self._pitches = [pitch_for(part.size) for part in outputs.parts]
        sizes = [depth * pitch for depth, pitch in zip(self._depths, self._pitches, strict=True)]
        self.size = sum(sizes)
        self._starts, self._bias_start = [self.size - sizes[0], 0], self.size - self._pitches[0]

        weight, self._forward = Block.of(linear.weight), Block.of(aligned_zeros(self.size))
        pairs = zip(self.blocks, self._pitches, strict=True)
        forward = [block.transposed().padded_to(pitch) for block, pitch in pairs]
        self.pack_forward = SparseMap.joined(forward[::-1]).call(weight, self._forward)
        bias_row = self._forward.at(0, self._bias_start)
        self.pack_bias = outputs.parts[0].from_plain.call(Block.of(linear.bias), bias_row)
        self._backward = [
            Block.of(aligned_zeros(after.size, pitch_for(before.size)))
            for before, after in self._parts
        ]
        self.pack_backward = [
            block.padded_to(copy.pitch).call(weight, copy)
            for block, copy in zip(self.blocks, self._backward, strict=True)
        ]

    def _block(self, packed: Block, k: int) -> Block:
        return packed.at(0, self._starts[k]).with_pitch(self._pitches[k])

    def forward(self, rows: int, inputs: Block, sums: Block) -> list[Call]:
        return [
            product(
                (rows, self._depths[k], after.size),
                inputs.at(0, before.start),
                self._block(self._forward, k),
                sums.at(0, after.start),
            )
            for k, (before, after) in enumerate(self._parts)
        ]

    def backward(self, rows: int, gradients: Block, input_gradients: Block) -> list[Call]:
        return [
            product(
                (rows, after.size, before.size),
                gradients.at(0, after.start),
                copy,
                input_gradients.at(0, before.start),
            )
            for (before, after), copy in zip(self._parts, self._backward, strict=True)
        ]

    def weight_gradient(
        self, rows: int, inputs: Block, gradients: Block, total: Block, accumulate: Word
    ) -> list[Call]:
        return [
            product(
                (self._depths[k], rows, after.size),
                inputs.at(0, before.start),
                gradients.at(0, after.start),
                self._block(total.at(0, self.start), k),
                transpose_a=True,
                accumulate=accumulate,
            )
            for k, (before, after) in enumerate(self._parts)
        ]

    def plain_gradients(self) -> tuple[SparseMap, SparseMap]:
        """From the network's gradient to those of the weight and of the bias."""
        starts = zip(self._starts, self._pitches, strict=False)
        layouts = [(self.start + start, 1, pitch) for start, pitch in starts]
        even = self.outputs.parts[0]
        bias = SparseMap.picking(self.start + self._bias_start + even.coordinate, even.weight)
        return plain_matrix(self.outputs, self.inputs, layouts), bias


class PackedMLP:
    """`mirrors` are those of its inputs and its outputs, if its weights are tied."""

    def __init__(
        self, model: MLPModel, activation: str, mirrors: tuple[Reflection, Reflection] | None
    ) -> None:
        self.model, self.activation, self.tied = model, activation, bool(mirrors)
        linears = [layer for layer in model.mlp if isinstance(layer, nn.Linear)]
        sizes = [linears[0].in_features, *(layer.out_features for layer in linears)]
        self.bases = [Basis(size) for size in sizes]
        if mirrors:
            rules = [mirrors[0], *map(reversal, sizes[1:-1]), mirrors[1]]
            self.bases = [Basis(size, rule) for size, rule in zip(sizes, rules, strict=True)]
        self.layers: list[PackedLayer] = []
        self.size = 0  # of its gradient
        for linear, (inputs, outputs) in zip(linears, pairwise(self.bases), strict=True):
            self.layers.append(PackedLayer(linear, inputs, outputs, self.size))
            self.size += self.layers[-1].size

    def pack(self) -> list[list[Call]]:
        """For each layer, the calls that bring its copies up to date."""
        return [[x.pack_forward, x.pack_bias, *x.pack_backward] for x in self.layers]


class Activations:
    """Each thread's activations for up to `rows` samples, and the calls that work on them.

    `inputs`, `outputs` and their gradients are plain vectors, a row for each sample.
    """

    def __init__(self, network: PackedMLP, rows: int, threads: int) -> None:
        self.network, self._rows, self._threads = network, rows, threads
        bases = network.bases
        self._values = [self._rows_of(basis.width, basis.parts[0].size) for basis in bases[:-1]]
        self._sums = [self._rows_of(basis.width) for basis in bases[1:]]
        self._gradients = [self._rows_of(basis.width) for basis in bases]
        self.inputs, self.input_gradients = self._values[0], self._gradients[0]
        self.outputs, self.output_gradients = self._sums[-1], self._gradients[-1]
        if not bases[0].is_plain:
            size = bases[0].size
            self.inputs = self._rows_of(padded(size + 1), size)
            self.input_gradients = self._rows_of(padded(size))
        if not bases[-1].is_plain:
            size = padded(bases[-1].size)
            self.outputs, self.output_gradients = self._rows_of(size), self._rows_of(size)

    def _rows_of(self, columns: int, one_at: int | None = None) -> Block:
        block = per_thread(self._threads, self._rows, columns)
        if one_at is not None:
            block.tensor[:, :, one_at] = 1.0
        return block

    def observe(
        self, rows: int, table: Block, picks: Block, mirror: Reflection | None = None
    ) -> Call:
        """Normalise the rows `picks` of a table of observations into `inputs`.

        With `mirror`, their mirror images go into the rows after those.
        """
        normalizer = self.network.model.obs_normalizer
        mean, std = Block.of(normalizer._mean), Block.of(normalizer._std)
        given = mean.pitch, rows, table, picks, mean, std, normalizer.eps
        if mirror is None:
            return kernels.normalize(*given, self.inputs)
        rule = np.array(mirror.order, np.int32), np.array(mirror.signs, np.float32)
        return kernels.normalize_mirrored(*given, self.inputs.at(rows), *map(Block.of, rule))

    def forward(self, rows: int, slopes: bool = False) -> list[Call]:
        """With `slopes`, `backward` may follow."""
        network, calls = self.network, []
        first, *hidden, last = network.bases
        if not first.is_plain:
            calls.append(first.from_plain(one=True).call(self.inputs, self._values[0], rows))
        options = {"activation": network.activation, "slopes": slopes}
        for k, basis in enumerate(hidden):
            sums, out, even = self._sums[k], self._values[k + 1], basis.parts[0]
            calls += network.layers[k].forward(rows, self._values[k], sums)
            if network.tied:
                weights = Block.of(even.from_plain.weights[0].astype(np.float32))
                halves = (*_halves(sums, basis), *_halves(out, basis))
                calls.append(kernels.activate_pairs(even.size, rows, *halves, weights, **options))
            else:
                calls.append(kernels.activate(even.size, rows, sums, out, **options))
        calls += network.layers[-1].forward(rows, self._values[-1], self._sums[-1])
        if not last.is_plain:
            calls.append(last.to_plain().call(self._sums[-1], self.outputs, rows))
        return calls

    def backward(self, rows: int, total: Block | None, accumulate: Word = 0) -> list[Call]:
        """From `output_gradients` to the weights' gradient in `total`, or else to the inputs'."""
        network, gradients, calls = self.network, self._gradients, []
        first, last = network.bases[0], network.bases[-1]
        if not last.is_plain:
            calls.append(
                last.from_plain(one=False).call(self.output_gradients, gradients[-1], rows)
            )
        for k, layer in reversed(list(enumerate(network.layers))):
            if total:
                operands = self._values[k], gradients[k + 1], total
                calls += layer.weight_gradient(rows, *operands, accumulate)
            if k or not total:
                calls += layer.backward(rows, gradients[k + 1], gradients[k])
            if k:
                calls.append(self._through_activation(rows, k))
        if not (total or first.is_plain):
            calls.append(first.to_plain().call(gradients[0], self.input_gradients, rows))
        return calls

    def _through_activation(self, rows: int, k: int) -> Call:
        basis, gradients, slopes = self.network.bases[k], self._gradients[k], self._sums[k - 1]
        if not self.network.tied:
            return kernels.through_slopes(basis.size, rows, gradients, slopes)
        halves = (*_halves(gradients, basis), *_halves(slopes, basis))
        return kernels.through_paired_slopes(basis.parts[0].size, rows, *halves)


def _halves(block: Block, basis: Basis) -> list[Block]:
    return [block.at(0, part.start) for part in basis.parts]
