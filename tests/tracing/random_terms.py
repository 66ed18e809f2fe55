"""Random chains of every operation that the tracer covers, on every type."""

import random

import torch

from gpusim.runtime.buffer import KINDS

F, WIDTH = torch.nn.functional, 3
FLOATS = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -2.5, 0.1, 0.3, 0.8, 7.0, 2.0**24, 1e-20]
FLOATS += [-1e9, 3e38, torch.inf, -torch.inf, torch.nan]
INTEGERS = [0, 1, -1, 2, 3, -3, 7, 100, -128, 255, 2**24 + 1, 2**31 - 1, -(2**31), 2**53 + 1]
INTEGERS += [2**63 - 1, -(2**63), 1103515245]
SCALARS = [0, 1, -1, 2, 7, -3, 1000, 1103515245, True, 0.0, -0.0, 0.1, 0.7, -2.5, torch.inf]
TABLE = torch.arange(24.0).view(4, 3, 2).sin()
LAYER = torch.nn.Linear(WIDTH, WIDTH)


def values(rng, dtype, *shape):
    count = torch.Size(shape).numel()
    if dtype.is_floating_point:
        picks = [rng.choice([rng.choice(FLOATS), rng.uniform(-4, 4)]) for _ in range(count)]
        return torch.tensor(picks, dtype=dtype).view(shape)
    picks = [rng.choice([rng.choice(INTEGERS), rng.randint(-9, 9)]) for _ in range(count)]
    return (
        torch.tensor(picks).view(shape).to(dtype)
        if dtype != torch.bool
        else (torch.tensor(picks).view(shape) > 0)
    )


def tame(x):
    """Small and finite, for sums whose order PyTorch doesn't define."""
    return x.nan_to_num().clamp(-4, 4) if x.is_floating_point() else x


def any_zero(x):
    """PyTorch doesn't define which zero wins a tie."""
    return x + 0.0 if x.is_floating_point() else x


def nonzero(x):
    return x if x.is_floating_point() else torch.where((x == 0) | (x == -1), 3, x)


def cast(x, dtype):
    """C doesn't define what a float beyond the integer's range becomes."""
    exceeds = x.is_floating_point() and not dtype.is_floating_point and dtype != torch.bool
    return (x.nan_to_num().clamp(0 if dtype == torch.uint8 else -127, 127) if exceeds else x).to(
        dtype
    )


def place(x, size=WIDTH):
    return cast(x, torch.int64) % size


def changed(x, change):
    x = x.clone()
    change(x)
    return x


def wide(x):
    return x[:, None].expand(-1, WIDTH)


def bounded(x):
    """PyTorch's SIMD `fmod` gives NaN where the quotient overflows."""
    return torch.where(x.abs() > 1e10, x * torch.inf, x) if x.is_floating_point() else x


# Of per-env tensors a and b, any operand o (per env, shared or a number), a number s and a type t.
# These must agree bit for bit, and feed later operations.
EXACT = """
a + o; a - o; o - a; a * o; a / o; -a; a.abs(); a.sign(); a.sgn(); a.reciprocal(); a.square()
bounded(a) // nonzero(b); bounded(a) % nonzero(b); bounded(a).fmod(nonzero(b))
a.div(nonzero(b), rounding_mode='trunc'); bounded(a).div(nonzero(b), rounding_mode='floor')
bounded(a) % s; bounded(a) // s; s % nonzero(bounded(b)) if s < 1e9 else a; a.floor(); a.ceil()
a.trunc(); a.round(); any_zero(a.frac()); tame(a).round(decimals=1); a < o; a <= o; a > o; a >= o
a == o; a != o; a.isnan(); a.isinf(); a.isfinite(); a.nan_to_num().signbit()
a.copysign(b.nan_to_num()); a.nan_to_num(7, 8, 9); a & o; a | o; a ^ o; ~a; a << b; a >> b; a << 3
a >> 2; torch.bitwise_left_shift(a, b); torch.bitwise_right_shift(a, b)
changed(a, lambda x: x.__ilshift__(1).__irshift__(2)); a.logical_and(b); a.logical_or(b)
a.logical_xor(b); a.logical_not(); any_zero(a.maximum(b)); any_zero(a.minimum(b))
any_zero(a.clamp(-1, 2)); any_zero(a.clamp(min=b)); any_zero(a.clamp_min(s))
any_zero(a.clamp_max(b)); any_zero(a.relu()); F.hardtanh(a); torch.where(b > 0, a, o)
a.masked_fill(b > 0, s); cast(a, t); a.bool(); F.leaky_relu(a); torch.full_like(a, s)
torch.zeros_like(a); torch.ones_like(a, dtype=t); a.new_full(a.shape, s)
torch.empty_like(a).fill_(s); changed(a, torch.Tensor.zero_); changed(a, lambda x: x.mul_(o))
changed(a, lambda x: x[:, 1:].copy_(cast(b, x.dtype)[:, :2])); changed(a, lambda x: x.add_(b))
a.roll(1, 1); a.flip(1); a[:, [2, -3, 1]]; a[:, :1].repeat(1, 3); a.repeat(1, 2)[:, 1:4]
torch.cat([a[:, :1], b[:, 1:]], 1); torch.stack([a[:, 0], b[:, 1], a[:, 2]]).T
a.gather(1, place(b)); a[torch.arange(len(a))[:, None], place(b) - 1]; a.take_along_dim(place(b), 1)
a.index_select(1, torch.tensor([1, 1, 0])); TABLE[place(a) - 2, place(b), 1]
TABLE.take(place(a, 24)); F.embedding(place(a), TABLE[0])[..., 1]; F.one_hot(place(a)[:, 0], 3)
a.scatter(1, place(b)[:, :1], s); a.long().scatter_add(1, place(b), place(a))
a.scatter(1, place(b)[:, :1], a.flip(1)); changed(a, lambda x: x.__setitem__(b > 0, 1))
changed(a, lambda x: x.__setitem__(b[:, 0] > 0, 0))
changed(a, lambda x: x.__setitem__((torch.arange(len(a)), place(b)[:, 0]), a[:, 2]))
wide(a.argmax(1)); wide(a.argmin(-1)); wide(a.max(1).indices); wide(any_zero(a.min(1).values))
wide(any_zero(a.amax(1))); wide(any_zero(a.amin(1))); wide(a.any(1)); wide(a.all(1))
wide(a.count_nonzero(1)); wide(cast(a, torch.int32).sum(1)); wide(cast(a, torch.int64).prod(1))
tame(a).cumsum(1); tame(a).cumprod(1); a.pow(2); a.pow(3); a.deg2rad(); a.rad2deg()
cast(a, torch.int64).add(cast(b, torch.int32), alpha=3)
"""

# These agree within rounding.
CLOSE = """
a.sqrt(); a.rsqrt(); a.exp(); a.expm1(); a.log(); a.log1p(); a.log2(); a.log10(); a.erf(); a.sin()
a.cos(); a.tan(); a.asin(); a.acos(); a.atan(); tame(a).sinh(); tame(a).cosh(); a.tanh(); a.atan2(b)
a.hypot(b); a.sigmoid(); F.silu(tame(a)); F.elu(a); F.softplus(a); F.softsign(a); F.gelu(tame(a))
F.gelu(tame(a), approximate='tanh'); tame(a).softmax(1); 2.0 ** tame(a); tame(a) ** 1.5
tame(a) ** -2.0; tame(a).float() ** tame(b); tame(a).lerp(tame(a).flip(1), 0.3)
tame(a).addcmul(tame(a), tame(b), value=2); tame(a).addcdiv(tame(a), b)
tame(a).sub(tame(b), alpha=0.3); tame(a).sum(1); tame(a).mean(1); tame(a).prod(1); tame(a).var(1)
tame(a).std(1, correction=0); tame(a).norm(dim=1); tame(a).norm(1, dim=1); a.norm(torch.inf, dim=1)
F.normalize(tame(a)); tame(a).cross(tame(a).roll(1, 1), dim=1); tame(a) @ TABLE[1]
tame(a) @ TABLE[1, :, 0]; LAYER(tame(a)); torch.einsum('ni,ni->n', tame(a), tame(a).flip(1))
tame(a)[:, :, None].bmm(tame(a)[:, None]); tame(a).mm(TABLE[2]); tame(a).mv(TABLE[0, :, 1])
torch.addmm(LAYER.bias, tame(a), LAYER.weight); torch.addmv(tame(a)[:, 0], tame(a), LAYER.bias)
a * LAYER.bias.dot(LAYER.bias)
torch.baddbmm(tame(a)[:, None], tame(a)[:, None], tame(a)[:, None].repeat(1, 3, 1))
"""


def _expressions(text):
    return [part.strip() for line in text.split("\n") for part in line.split(";") if part.strip()]


def evaluate(expression, pool, a, b, o, s, t):
    names = {"a": pool[a], "b": pool[b], "o": s if o is None else pool[o], "s": s, "t": t}
    return eval(expression, globals() | names)


class RandomTerms:
    """Each expression `repeats` times, on inputs or earlier results, where PyTorch accepts them."""

    def __init__(self, memory, seed, repeats=1):
        rng, envs = random.Random(seed), memory.num_envs
        shared = [values(rng, dtype, *shape) for dtype in KINDS for shape in ((), (WIDTH,))]
        own = [memory.scratch(WIDTH, dtype=dtype) for dtype in (*KINDS, *[torch.float32] * 3)]
        for tensor in own:
            tensor.copy_(values(rng, tensor.dtype, envs, WIDTH))
        self.inputs, self.steps = [*shared, *own], []
        todo = [(e, kind is EXACT) for kind in (EXACT, CLOSE) for e in _expressions(kind)] * repeats
        rng.shuffle(todo)
        pool, inputs = list(self.inputs), range(len(shared), len(self.inputs))
        for expression, exact in todo:
            for _ in range(200):
                a, b = (rng.choice(rng.choice([inputs, range(inputs[0], len(pool))])) for _ in "ab")
                o = rng.choice([None, b, rng.randrange(len(shared))])
                step = (expression, a, b, o, rng.choice(SCALARS), rng.choice(list(KINDS)))
                try:
                    result = evaluate(expression, pool, *step[1:])
                except (RuntimeError, TypeError, IndexError):
                    continue
                self.steps.append((step, exact))
                pool += [result] * exact
                break
            else:
                raise AssertionError(f"PyTorch accepts no types for {expression}")

    def __call__(self):
        pool, results = list(self.inputs), []
        for (expression, *operands), exact in self.steps:
            results.append(evaluate(expression, pool, *operands))
            pool += results[-1:] * exact
        return results

    def compare(self, found):
        for (step, exact), ours, theirs in zip(self.steps, found, self(), strict=True):
            tolerance = 0 if exact or not theirs.is_floating_point() else 2e-5
            options = {"atol": tolerance, "rtol": tolerance, "equal_nan": True}
            torch.testing.assert_close(ours, theirs, **options, msg=lambda m, s=step: f"{s}: {m}")
            if exact and theirs.is_floating_point():
                assert ours.signbit()[theirs == 0].equal(theirs.signbit()[theirs == 0]), step
