"""One small scene with all that differs between envs, which every backend compiles once."""

import copy
from functools import cache

import mujoco
import numpy as np

from gpusim import make_sim
from gpusim.backends.parameters import IN_DATA, MOCAP

N = 4
XML = """<mujoco>
  <option timestep="0.002" tolerance="1e-10"/>
  <worldbody>
    <geom name="floor" type="plane" size="2 2 1"/>
    <body name="shelf" pos="0.5 0 0.1">
      <geom name="shelf" type="capsule" size="0.1 0.1" euler="90 0 0"/><site name="shelf"/>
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
  <actuator><position name="swing" joint="swing" kp="2"/></actuator>
</mujoco>"""
FIELDS = ["geom_size", "geom_pos", "body_pos", "gravity", "eq_active"]
FIELDS += [f"{kind}_{name}" for kind in ("geom", "jnt", "eq") for name in ("solref", "solimp")]
CTRL = np.linspace(-0.3, 0.3, N)[:, None]


def spec() -> mujoco.MjSpec:
    return mujoco.MjSpec.from_string(XML)


@cache
def variants() -> list[tuple[mujoco.MjModel, mujoco.MjData]]:
    """Each env as a model that MuJoCo has compiled by itself, with its own masses and bounds."""
    rng, found = np.random.default_rng(0), []
    for env in range(N):
        own = spec()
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
    def holder(model, data):
        in_data = name in (*IN_DATA, *MOCAP, "qvel")
        return data if in_data else model.opt if name == "gravity" else model

    return np.array([getattr(holder(*variant), name) for variant in variants()])


def stepped(substeps: int) -> list[tuple[mujoco.MjModel, mujoco.MjData]]:
    found = [(model, copy.copy(data)) for model, data in variants()]
    for model, data in found:
        mujoco.mj_step(model, data, substeps)
    return found


@cache
def _shared(backend: str, device: str):
    return make_sim(spec(), N, backend, device, per_env=FIELDS)


def simulator(backend: str, device: str = "cpu"):
    """In the state of `variants`."""
    sim = _shared(backend, device)
    sim.set_params(**{name: field(name) for name in FIELDS})
    for name in MOCAP:
        getattr(sim, name).copy_(sim.qpos.new_tensor(field(name)))
    sim.reset(qvel=field("qvel"))
    return sim
