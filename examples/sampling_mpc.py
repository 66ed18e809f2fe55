"""Swing up a pole on a cart with no learning, by sampling-based model predictive control.

    python examples/sampling_mpc.py

At each control step, every env of a simulator tries a noisy copy of the plan, and the best copies
are averaged into the next plan (the cross-entropy method). C MuJoCo stands in for the real system.
"""

import math

import mujoco
import torch
from torch import Tensor

import gpusim

CART_POLE = """<mujoco>
  <option timestep="0.01"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody><body name="cart">
    <joint name="slide" type="slide" axis="1 0 0" damping="0.1"/>
    <geom type="box" size="0.15 0.1 0.05" mass="1"/>
    <body name="pole">
      <joint name="hinge" axis="0 1 0"/>
      <geom type="capsule" fromto="0 0 0 0 0 0.6" size="0.02" mass="0.2"/>
  </body></body></worldbody>
  <actuator><motor joint="slide" gear="15" ctrlrange="-1 1"/></actuator>
</mujoco>"""

SAMPLES, ELITES, NOISE = 1024, 16, 0.3
HORIZON, SUBSTEPS = 20, 5  # control steps of the plan, and time steps in each


def cost(qpos: Tensor, qvel: Tensor) -> Tensor:
    """Zero with the pole upright and at rest, in the middle of the track."""
    place, angle = qpos.unbind(1)
    return 2 * (1 - angle.cos()) + place.square() + 0.01 * qvel.square().sum(1)


def improve(sim: gpusim.Simulator, plan: Tensor, state: mujoco.MjData) -> Tensor:
    """A better plan of shape (HORIZON, actuators), for a system that is in this state."""
    noise = NOISE * torch.randn(SAMPLES, *plan.shape, device=sim.device)
    plans = (plan + noise).clamp(-1, 1)
    costs = torch.zeros(SAMPLES, device=sim.device)
    sim.reset(state.qpos, state.qvel)  # one state, for all envs
    for controls in plans.unbind(1):
        sim.step(controls, SUBSTEPS)
        costs += cost(sim.qpos, sim.qvel)
    return plans[costs.topk(ELITES, largest=False).indices].mean(0)


def main() -> None:
    torch.manual_seed(0)
    model = mujoco.MjModel.from_xml_string(CART_POLE)
    sim, real = gpusim.make_sim(model, SAMPLES), mujoco.MjData(model)
    real.qpos[1] = math.pi  # the pole hangs down
    plan = torch.zeros(HORIZON, model.nu, device=sim.device)
    while real.time < 5:
        plan = improve(sim, plan, real)
        real.ctrl = plan[0].cpu().numpy()
        mujoco.mj_step(model, real, nstep=SUBSTEPS)
        plan = torch.cat([plan[1:], torch.zeros_like(plan[:1])])
    tilt = abs(math.remainder(real.qpos[1], math.tau))
    print(f"After 5 s, the pole is {math.degrees(tilt):.1f} degrees from upright.")


if __name__ == "__main__":
    main()
