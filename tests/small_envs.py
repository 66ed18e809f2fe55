"""Small envs on C MuJoCo, which needs no compiling."""

import torch

import gpusim

ARM = """<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.005"/>
  <default>
    <joint axis="0 1 0" range="-2 2" damping="0.2" armature="0.02" actuatorfrcrange="-20 20"/>
    <geom type="capsule" size="0.03 0.12" pos="0 0 0.15"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" pos="0 0 -0.1"/>
    <body name="turret" pos="0.1 0 0" euler="0 0 0.4"><joint name="yaw" axis="0 0 1"/><geom/>
      <body name="upper" pos="0 0 0.3"><joint name="shoulder"/><geom/>
        <body name="lower" pos="0 0 0.3"><joint name="elbow"/><geom/>
          <site name="hand" pos="0.02 0.01 0.3" euler="0.3 0.5 0.7"/>
    </body></body></body>
  </worldbody>
</mujoco>"""


def go1(*overrides, task="go1_flat", num_envs=4, **options):
    options = {"backend": "mujoco", "device": "cpu", "threads": 1} | options
    return gpusim.make(task, num_envs, overrides=overrides, **options)


def arm(folder, *overrides, **options):
    (folder / "arm.xml").write_text(ARM)
    return go1(f"robot={folder / 'arm.xml'}", *overrides, task="reach", **options)


def idle(env):
    return torch.zeros(env.num_envs, env.num_actions)


def random_actions(env, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return 2 * torch.rand(env.num_envs, env.num_actions, generator=generator) - 1


def term(key, function, *keys):
    """The override that adds one of a test's functions as a term."""
    return f"{key}={{{','.join([f'func:{function.__module__}.{function.__name__}', *keys])}}}"
