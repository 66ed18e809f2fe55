"""Robots with hidden motors, and their logs from C MuJoCo."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from gpusim.benchmarks.fit import hidden_motors, simulated_log
from gpusim.config.robot import RobotSpec
from gpusim.robots.load import load_robot
from gpusim.sysid.excitation import design
from gpusim.sysid.hanging import HangingRobot

ARM = """
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <default>
    <joint axis="0 1 0" range="-2 2" armature="0.01" damping="0.05"/>
    <geom type="capsule" size="0.02" fromto="0 0 0 0.2 0 0"/>
    <position kp="15" kv="0.3" forcerange="-15 15"/>
  </default>
  <worldbody>
    <geom name="wall" type="box" fromto="0.3 -0.17 0.2 0.3 -0.17 0.7" size="0.05 0.05"/>
    <body name="base" pos="0 0 0.6">
      <body name="turret">
        <joint name="pan" axis="0 0 1"/>
        <geom fromto="0 0 -0.05 0 0 0"/>
        <body name="upper">
          <joint name="shoulder"/>
          <geom/>
          <body name="fore" pos="0.2 0 0"><joint name="elbow" range="-0.1 2"/><geom/></body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator><position joint="pan"/><position joint="shoulder"/><position joint="elbow"/></actuator>
  <keyframe><key name="home" qpos="0 0.5 0" ctrl="0 0.5 0"/></keyframe>
</mujoco>
"""


@cache
def _bench(source, seconds):
    hanging = HangingRobot(load_robot(RobotSpec(source=source), None), None, None)
    motion = design(hanging, seconds, 200, amplitude=0.3, frequency=8)

    def logged(seed=0, **changes):
        rng = np.random.default_rng(seed)
        motors = hidden_motors(hanging, rng) | {"delay": 0.015} | changes
        return motors, simulated_log(hanging, motion, motors, rng)

    return SimpleNamespace(source=source, hanging=hanging, motion=motion, logged=logged)


@pytest.fixture(scope="session")
def arm(tmp_path_factory):
    path = tmp_path_factory.mktemp("arm") / "arm.xml"
    path.write_text(ARM)
    return _bench(str(path), 10)


@pytest.fixture
def go2():
    return _bench("go2", 6)
