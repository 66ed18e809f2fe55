"""Actuator terms. Each runs at every physics substep, and changes its `joint`."""

import torch
from torch import Tensor

from gpusim.config import Count, NonNegative, NonNegativeRange, Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.kinds.actuators import Joint
from gpusim.errors import GpusimError
from gpusim.tasks.common.actuator_networks import Activation, Network

PerJoint = Positive | dict[str, Positive]
Span = NonNegative | NonNegativeRange | None

_LONGEST_DELAY = 256  # substeps


@term("actuator")
def delay(
    env: Env,
    joint: Joint,
    seconds: Span = None,
    substeps: Span = None,
    latency: NonNegativeRange | None = None,
) -> None:
    """Targets arrive late: by `seconds` or `substeps`, or by a `latency` of whole control steps.

    Each episode draws from a range, ends included. Until its first target arrives, the joint has
    that target already.
    """
    given = [torch.as_tensor(span) for span in (seconds, substeps, latency) if span is not None]
    if len(given) != 1:
        raise GpusimError("give just one of `seconds` and `substeps`, or `latency`.")
    span, stride = given[0].reshape(-1, len(joint.target)), env.scene.substeps
    if latency is None:  # a latency isn't rounded, so that its schedule mixes two whole steps
        span, stride = (span / (1.0 if seconds is None else joint.dt) + 0.5).floor(), 1
    lag = stride * (span[0] + joint.lot * (span[-1] - span[0] + 1)).floor()
    depth = joint.once(lambda: _depth(stride * span.ceil()), caps_numbers=True)
    if not depth:
        return
    past, started = joint.memory("past", depth), joint.memory("started", 1)
    now = joint.target[:, None]
    recent = torch.cat([now, torch.where(started > 0, past, now)], 1)  # the newest first
    for age in range(stride, depth + 1, stride):
        joint.target = torch.where(lag >= age, recent[:, age], joint.target)
    past.copy_(recent[:, :depth])
    started.fill_(1.0)


def _depth(span: Tensor) -> int:
    if (depth := int(span.max())) > _LONGEST_DELAY:
        raise GpusimError(
            f"that is {depth:,} substeps, and the most is {_LONGEST_DELAY}. Is it in milliseconds?"
        )
    return depth


@term("actuator")
def dc_motor(
    env: Env, joint: Joint, no_load_speed: PerJoint, stall_torque: PerJoint | None = None
) -> None:
    """The torque stays within stall_torque * (+-1 - speed / no_load_speed), by back-EMF.

    The default `stall_torque` is the joint's torque limit.
    """
    stall = joint.effort if stall_torque is None else torch.as_tensor(stall_torque)
    share = joint.vel / torch.as_tensor(no_load_speed)
    joint.limit(stall * (-1.0 - share), stall * (1.0 - share))


@term("actuator")
def network(
    env: Env,
    joint: Joint,
    weights: str | None = None,
    module: str | None = None,
    activation: Activation | None = None,
    history: Count | None = None,
    input_scale: tuple[float, float] = (1.0, 1.0),
    output_scale: float = 1.0,
) -> None:
    """The torque is a network's, of `history` position errors and then as many velocities.

    The error is target - position. The newest comes first, and before the episode they are zero.
    """

    def load() -> Network:
        if any(env.scene.spec.actuators[i].biasprm[1] >= 0 for i in joint.actuators):
            raise GpusimError("a network needs position targets. Narrow its `joints`.")
        return Network(weights, module, activation, history, joint.pos.device)

    net, (per_error, per_speed) = joint.once(load), input_scale
    now = torch.stack([(joint.target - joint.pos) * per_error, joint.vel * per_speed], 1)[..., None]
    if net.history > 1:
        past = joint.memory("past", 2, net.history - 1)
        now = torch.cat([now, past], 2)
        past.copy_(now[..., :-1])
    state = [joint.memory(f"state{i}", *shape) for i, shape in enumerate(net.shapes)]
    joint.exert(net(now.flatten(1), state) * output_scale)
