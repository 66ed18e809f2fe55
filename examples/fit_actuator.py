"""Fit an LSTM to a log of a robot's actuators, and save it for `task.actuators.network`.

    python examples/fit_actuator.py log.npz lstm.npz --simulate
    gpusim train task=anymal_c_flat task.actuators.network.weights=lstm.npz

The log has the arrays `target`, `position`, `velocity` and `torque`, each (time, joints), in rad,
rad/s and N m. The network runs once per physics step, so resample the log to the task's
`timestep`. A row's torque is the one that followed from that row's other three.
"""

import argparse
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch
from torch import Tensor, nn

import gpusim

SIGNALS = ("target", "position", "velocity", "torque")
WINDOW, BURN_IN = 24, 4  # steps. A window starts without the LSTM's state, so its first don't count


class Actuator(nn.Module):
    """The shape of legged_gym's ANYmal C. gpusim rebuilds it from the names of its weights."""

    def __init__(self, inputs: Tensor, torque: Tensor) -> None:
        super().__init__()
        self.in_scale = nn.Buffer(0.5 / inputs.std((0, 1)))
        self.lstm, self.linear = nn.LSTM(2, 8, num_layers=2), nn.Linear(8, 1)
        self.out_scale = nn.Buffer(4 * torque.std())

    def forward(self, inputs: Tensor) -> Tensor:
        """(time, joints, 2) of position error and velocity, to (time, joints) of torque."""
        hidden, _ = self.lstm(inputs * self.in_scale)
        return self.linear(hidden)[..., 0] * self.out_scale


def simulate(log: Path, steps: int = 1500, robots: int = 8) -> None:
    """In place of hardware: ANYmal Cs that flail, with late targets and motors that saturate."""
    motors = ["actuators.delay={substeps:1}", "actuators.dc_motor={no_load_speed:15}"]
    env = gpusim.make("anymal_c_flat", robots, backend="mujoco", overrides=["substeps=1", *motors])
    env.reset()
    vigour, rows = torch.linspace(0.1, 1.5, robots)[:, None], []
    for step in range(steps):
        if step % 4 == 0:
            actions = vigour * torch.randn(robots, env.num_actions)
        position, velocity = env.state.joint_pos.clone(), env.state.joint_vel.clone()
        env.step(actions)
        rows.append(torch.stack([env.sim.ctrl.float(), position, velocity, env.state.torque]))
    np.savez(log, **dict(zip(SIGNALS, torch.stack(rows, 1).flatten(2).numpy(), strict=True)))


def read(log: Path) -> tuple[Tensor, Tensor]:
    with np.lib.npyio.NpzFile(log) as arrays:
        if missing := [name for name in SIGNALS if name not in arrays]:
            raise ValueError(f"it lacks {', '.join(missing)}")
        signals = torch.tensor(np.stack([arrays[name] for name in SIGNALS])).float()
    if signals.dim() != 3 or signals.shape[1] < 10 * WINDOW or not signals.isfinite().all():
        raise ValueError(f"each array must be finite, and (time, joints) with {10 * WINDOW}+ rows")
    target, position, velocity, torque = signals
    return torch.stack([target - position, velocity], 2), torque


def fit(inputs: Tensor, torque: Tensor, iterations: int, batch: int = 128) -> Actuator:
    net = Actuator(inputs, torque)
    optimizer = torch.optim.Adam(net.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.03, total_steps=iterations)
    for _ in range(iterations):
        times = torch.randint(len(torque) - WINDOW, (batch,)) + torch.arange(WINDOW)[:, None]
        joints = torch.randint(torque.shape[1], (batch,))
        error = net(inputs[times, joints]) - torque[times, joints]
        optimizer.zero_grad()
        error[BURN_IN:].abs().mean().backward()  # not squared, as logs have glitches
        optimizer.step()
        schedule.step()
    return net


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("weights", type=Path, help="the .npz file to write")
    parser.add_argument("--simulate", action="store_true", help="make up the log, if there is none")
    parser.add_argument("--iterations", type=int, default=2000)
    args = parser.parse_args()
    torch.manual_seed(0)
    if args.simulate and not args.log.exists():
        simulate(args.log)
    try:
        inputs, torque = read(args.log)
    except (OSError, ValueError, BadZipFile) as error:
        raise SystemExit(f"Can't read {args.log} as an .npz log: {error}.") from error
    split = len(torque) * 4 // 5
    net = fit(inputs[:split], torque[:split], args.iterations).requires_grad_(False)
    np.savez(args.weights, **net.state_dict())
    error, size = (x[split:].abs().mean() for x in (net(inputs) - torque, torque))
    print(f"On the log's last fifth, the mean error is {error:.2f} N m, of {size:.1f} N m.")


if __name__ == "__main__":
    main()
