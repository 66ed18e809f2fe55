"""One small scene with every kind of sensor, and with geometry that differs between envs."""

import copy
from functools import cache
from typing import Any

import mujoco
import numpy as np
import torch

from gpusim.backends.factory import make_sim
from gpusim.backends.parameters import IN_DATA, MOCAP
from gpusim.backends.simulator import Simulator
from gpusim.robots.sensors import add_sensors

N = 4
XML = """<mujoco>
  <option timestep="0.002" tolerance="1e-10"/>
  <asset><mesh name="tent" vertex="-.1 -.1 0 .1 -.1 0 .1 .1 0 -.1 .1 0 0 0 .1"/></asset>
  <worldbody>
    <geom type="mesh" mesh="tent" pos="0.03 0.01 0.3" contype="0" conaffinity="0"/>
    <body name="bob" pos="1 0 1">
      <joint name="socket" type="ball"/>
      <geom size="0.05" pos="0.1 0 0" contype="0" conaffinity="0"/>
    </body>
    <geom name="floor" type="plane" size="2 2 1"/>
    <body name="shelf" pos="0.5 0 0.1">
      <geom name="shelf" type="capsule" size="0.1 0.1" euler="90 0 0"/>
      <site name="shelf" size="0.2"/>
    </body>
    <body name="paddle" mocap="true" pos="-0.09 0 0.05">
      <geom name="paddle" type="capsule" size="0.05 0.03"/>
    </body>
    <body name="ball" pos="0 0 0.048">
      <freejoint/><geom name="ball" size="0.05"/><site name="ball" size="0.08"/>
    </body>
    <body name="arm" pos="0.5 0.02 0.5">
      <joint name="swing" axis="0 1 0" range="5 60" damping="0.05"/>
      <geom type="capsule" fromto="0 0 0 0 0 -0.2" size="0.02" contype="0" conaffinity="0"/>
      <body name="hand" pos="0 0 -0.26">
        <joint name="reach" type="slide" axis="0 0 1" damping="1"/>
        <geom name="hand" size="0.05"/><site name="wrist" pos="0.01 0 0.02" euler="170 10 0"/>
      </body>
    </body>
  </worldbody>
  <equality>
    <connect name="leash" body1="hand" body2="paddle" anchor="0 0 0.02" active="false"/>
  </equality>
  <tendon>
    <fixed name="cord" range="0.002 1"><joint joint="reach" coef="1"/></fixed>
  </tendon>
  <actuator><position name="swing" joint="swing" kp="2"/></actuator>
</mujoco>"""
_HAND = {"objtype": "site", "objname": "wrist"}
_FROM_BALL = _HAND | {"reftype": "xbody", "refname": "ball"}
_ON: list[tuple[dict[str, Any], str]] = [
    ({"joint": "swing"}, "jointpos jointvel jointactuatorfrc"),
    ({"joint": "swing"}, "jointlimitpos jointlimitvel jointlimitfrc"),
    ({"joint": "socket"}, "ballquat ballangvel"),
    ({"tendon": "cord"}, "tendonpos tendonvel tendonactuatorfrc"),
    ({"tendon": "cord"}, "tendonlimitpos tendonlimitvel tendonlimitfrc"),
    ({"actuator": "swing"}, "actuatorpos actuatorvel actuatorfrc"),
    (_FROM_BALL, "framepos framequat framexaxis frameyaxis framezaxis framelinvel frameangvel"),
    (_HAND, "framelinacc frameangacc"),
    (_HAND | {"site": "shelf"}, "insidesite"),
    ({"body": "arm"}, "subtreecom subtreelinvel subtreeangmom"),
    ({"site": "wrist"}, "gyro velocimeter accelerometer magnetometer force torque rangefinder"),
    ({"site": "ball"}, "touch rangefinder"),
    ({"site": "shelf"}, "touch force"),
    ({"geom1": "ball", "geom2": "paddle", "data": "found force pos normal"}, "contact"),
    ({"geom1": "ball", "data": "found dist", "reduce": "mindist", "num": 3}, "contact"),
    ({"subtree2": "arm", "data": "force torque pos", "reduce": "netforce"}, "contact"),
    ({"geom2": "hand", "data": "force pos normal", "reduce": "maxforce"}, "contact"),
]
SENSORS = {
    f"{kind}{k}": {"type": kind, **own}
    for k, (own, kinds) in enumerate(_ON)
    for kind in kinds.split()
}
FIELDS = ["geom_size", "geom_pos", "body_pos", "gravity", "eq_active"]
FIELDS += [f"{kind}_{name}" for kind in ("geom", "jnt", "eq") for name in ("solref", "solimp")]
CTRL = np.linspace(-0.3, 0.3, N)[:, None]


@cache
def spec() -> mujoco.MjSpec:
    found = mujoco.MjSpec.from_string(XML)
    add_sensors(found, SENSORS)
    return found


@cache
def variants() -> list[tuple[mujoco.MjModel, mujoco.MjData]]:
    """Each env as a model that MuJoCo has compiled by itself, with its own masses and bounds."""
    rng, found = np.random.default_rng(0), []
    for env in range(N):
        own = spec().copy()
        own.option.gravity += rng.uniform(-2, 2, 3)
        for name in ("ball", "hand", "shelf", "paddle"):
            own.geom(name).size *= rng.uniform(1.0, 1.15, 3)
        own.geom("shelf").pos += rng.uniform(-0.004, 0.004, 3)
        for name in ("shelf", "arm", "hand"):
            own.body(name).pos += rng.uniform(-0.004, 0.004, 3)
        soft = [(x.solref, x.solimp) for x in (*own.geoms, *own.equalities)]
        for solref, solimp in (*soft, *((x.solref_limit, x.solimp_limit) for x in own.joints)):
            solref *= rng.uniform(0.7, 1.5, 2)
            solimp[:3] *= rng.uniform(0.8, 1.0, 3)
        own.geom("ball").solref = [-2000, -60] if env == 1 else own.geom("ball").solref
        data = mujoco.MjData(model := own.compile())
        data.mocap_pos += rng.uniform(-0.005, 0.005, 3)
        data.mocap_quat = np.array([1, *rng.uniform(-0.02, 0.02, 3)])
        data.eq_active, data.qvel, data.ctrl = env % 2, rng.normal(0, 0.1, model.nv), CTRL[env]
        found.append((model, data))
    return found


def field(name: str) -> np.ndarray:
    def holder(model: mujoco.MjModel, data: mujoco.MjData) -> object:
        in_data = name in (*IN_DATA, *MOCAP, "qvel")
        return data if in_data else model.opt if name == "gravity" else model

    return np.array([getattr(holder(*variant), name) for variant in variants()])


def stepped(substeps: int) -> list[tuple[mujoco.MjModel, mujoco.MjData]]:
    found = [(model, copy.copy(data)) for model, data in variants()]
    for model, data in found:
        mujoco.mj_step(model, data, substeps)
    return found


@cache
def _shared(backend: str, device: str | torch.device) -> Simulator:
    sim = make_sim(spec(), N, backend, device, per_env=FIELDS, sensors=True)
    sim.track_sensors(
        [sim.sensors.names[s.id] for s in sim.sensors.all if not sim.sensors.refusal(s)]
    )
    return sim


def simulator(backend: str, device: str | torch.device = "cpu") -> Simulator:
    """In the state of `variants`."""
    sim = _shared(backend, device)
    sim.set_params(**{name: field(name) for name in FIELDS})
    for name in MOCAP:
        getattr(sim, name).copy_(sim.qpos.new_tensor(field(name)))
    sim.reset(qvel=field("qvel"))
    return sim


def sensor_errors(sim: Simulator, substeps: int = 10) -> dict[str, float]:
    """Takes a step. Each tracked sensor's largest error, as a share of its size or of 1."""
    sim.step(CTRL, substeps)
    wanted = stepped(substeps)
    of_step = np.array([data.sensordata for _, data in wanted])
    for model, data in wanted:
        mujoco.mj_forward(model, data)
    of_state, errors = np.array([data.sensordata for _, data in wanted]), {}
    for sensor in (sim.sensors.all[i] for i in sorted(sim.sensors.tracked)):
        name = sim.sensors.names[sensor.id]
        own = (of_step if sensor.of_a_step else of_state)[:, sensor.columns]
        apart = np.abs(sim.sensor(name).cpu().numpy() - own).max()
        errors[name] = float(np.nan_to_num(apart, nan=1e9) / max(np.abs(own).max(), 1.0))
    return errors
