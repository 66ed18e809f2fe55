"""Train the Go1 with and without a reward of your own, and compare the two policies.

python examples/train_from_python.py
"""

import torch
from torch import Tensor

import gpusim


def motor_power(env: gpusim.Env) -> Tensor:
    """The power that the motors put in (W). Braking is free."""
    return (env.state.torque * env.state.joint_vel).clamp(min=0).sum(1)


def mean_power(run: gpusim.Run, speed: float, steps: int = 200) -> float:
    """Drive the policy straight ahead, in a loop of our own."""
    straight = [f"commands.forward=[{speed},{speed}]"]
    straight += ["commands.sideways=[0,0]", "commands.yaw_rate=[0,0]"]
    env, policy = gpusim.load(run, num_envs=16, overrides=straight)
    obs, _ = env.reset()
    powers = []
    for _ in range(steps):
        obs, *_ = env.step(policy(obs))
        powers.append(motor_power(env))
    return torch.stack(powers).mean().item()


def main() -> None:
    thrifty = {
        "defaults": ["go1_flat"],
        "rewards": {"power": {"func": motor_power, "weight": -0.005}},
    }
    runs = {
        "plain": gpusim.train("go1_flat", out="runs/plain"),
        "thrifty": gpusim.train(thrifty, out="runs/thrifty"),
    }
    for name, run in runs.items():
        error, watts = run.summary["eval"]["lin_vel_error"], mean_power(run, speed=0.8)
        print(f"{name}: a velocity error of {error:.2f} m/s, and {watts:.0f} W at 0.8 m/s")


if __name__ == "__main__":
    main()
