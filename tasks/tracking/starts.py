"""Episodes start on the clip, and more often shortly before the places where they have failed."""

import numpy as np
import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.config import Fraction, Natural, NonNegative
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.state.frames import quat_product
from gpusim.errors import GpusimError
from gpusim.tasks.tracking.reference import Motions, reference

_BIN_SECONDS = 0.5
_SLOTS_PER_BIN = 32
_MEMORY = 0.9  # the share of its count of failures that a bin keeps, per iteration


class Starts:
    """The clips, cut into bins. A bin is drawn as often as it stands in `slots`."""

    def __init__(self, env: Env) -> None:
        motions, memory = env.shared(Motions), env.memory
        firsts, sizes, blamed = list[int](), list[int](), list[int]()
        for first, length in zip(motions.firsts, motions.lengths, strict=True):
            rows = first + np.arange(length - 1)  # no episode starts on the last frame
            count = min(len(rows), max(1, round(len(rows) * env.dt / _BIN_SECONDS)))
            for k, part in enumerate(np.array_split(rows, count)):
                blamed += [len(firsts) - (k > 0)] * len(part)
                firsts.append(part[0])
                sizes.append(len(part))
            blamed.append(blamed[-1])
        self.clip_firsts = memory.constant(motions.firsts, torch.int32)
        self.firsts, self.sizes = memory.constant(firsts, torch.int32), memory.constant(sizes)
        self.blamed = memory.constant(blamed, torch.int32)  # by row: the bin before its own
        self.failures = memory.shared("failures", np.zeros(len(firsts)))
        self.slots = memory.shared("slots", np.zeros(_SLOTS_PER_BIN * len(firsts)), torch.int32)
        self.failed = memory.zeros("failed", dtype=torch.bool)  # since the last iteration
        self.failed_bin = memory.zeros("failed_bin", dtype=torch.int32)
        self.weigh(self.sizes)

    def weigh(self, weights: Tensor) -> None:
        count = len(self.slots)
        quantiles = (torch.arange(count, device=weights.device) + 0.5) / count
        bins = torch.searchsorted(weights.cumsum(0) / weights.sum(), quantiles)
        self.slots.copy_(bins.clamp(max=len(weights) - 1))


def _pick(table: Tensor, share: Tensor) -> Tensor:
    return table[(share * len(table)).int().clamp(max=len(table) - 1).long()]


@term("event", symmetric=True)
def start_on_clip(
    env: Env,
    mask: Tensor,
    first_frame: Fraction = 1.0,
    clip: Natural | None = None,
    joint_pos: NonNegative = 0.0,
    base_tilt: NonNegative = 0.0,
    base_vel: NonNegative = 0.0,
) -> None:
    """Start the episode in a state of the clip.

    The share `first_frame` of the episodes starts on the first frame of any clip, or of the one
    with the number `clip`. The rest start anywhere. The other parameters are half-widths of uniform
    noise. Where the clip has the robot in the ground, it is lifted out.
    """
    motions, starts, parts = env.shared(Motions), env.shared(Starts), env.parts
    firsts = starts.clip_firsts if clip is None else starts.clip_firsts[clip : clip + 1]
    if not len(firsts):
        raise GpusimError(f"`clip` must be from 0 to {len(motions.clips) - 1}, not {clip}.")
    assign(starts.failed_bin, starts.blamed[reference(env).row()], mask & env.terminated)
    starts.failed |= mask & env.terminated

    kind, which, within = env.memory.uniform(3, 0.0, 1.0).unbind(1)
    chosen = _pick(starts.slots, which).long()
    size = starts.sizes[chosen]
    anywhere = starts.firsts[chosen] + (within * size).minimum(size - 1).int()
    start = torch.where(kind < first_frame, _pick(firsts, which), anywhere)
    assign(motions.start, start, mask)

    qpos, qvel = env.state.qpos.clone(), env.state.qvel.clone()
    qpos[:, : motions.qpos.shape[1]] = motions.qpos[start.long()]
    qvel[:, : motions.qvel.shape[1]] = motions.qvel[start.long()]
    on_clip = qpos.clone()
    noisy = qpos[:, parts.qpos] + joint_pos * _noise(env, len(parts.joint_names))
    qpos[:, parts.qpos] = noisy.clamp(parts.low, parts.high)
    qpos = env.loops.close(qpos, start=on_clip)
    if env.robot.floating:
        qpos[:, 2] += motions.penetration[start.long()]
        one = torch.ones_like(qpos[:, :1])
        tilt = torch.cat([one, base_tilt / 2 * _noise(env, 2), 0 * one], 1)
        qpos[:, 3:7] = quat_product(tilt / tilt.norm(dim=1, keepdim=True), qpos[:, 3:7])
        qvel[:, :6] += base_vel * _noise(env, 6)
    env.write_state(mask, qpos, qvel)


def _noise(env: Env, columns: int) -> Tensor:
    return env.memory.uniform(columns, -1.0, 1.0)


@term("curriculum")
def start_before_failures(env: Env, log: dict[str, float], share: Fraction = 0.5) -> None:
    """Start this `share` of the episodes shortly before recent failures, and spread the rest."""
    starts = env.shared(Starts)
    starts.failures.mul_(_MEMORY).index_add_(0, starts.failed_bin, starts.failed.float())
    starts.failed.zero_()
    even = starts.sizes / starts.sizes.sum()
    hard = (starts.failures + even) / (starts.failures.sum() + 1)
    starts.weigh(torch.lerp(even, hard, share))
