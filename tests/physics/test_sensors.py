"""Each kind of sensor against C MuJoCo, on random models, on floats."""

from collections import Counter

import mujoco
from numpy.testing import assert_allclose
from random_models import converged, random_data, random_model, state_of

from gpusim.physics.kinematics import kinematics
from gpusim.physics.model import Model
from gpusim.physics.sensors.coverage import lacking
from gpusim.physics.sensors.forces import ForceSensors, read_forces
from gpusim.physics.sensors.kinds import ModelSensor
from gpusim.physics.sensors.state import StateSensors, read_state
from gpusim.physics.step import step

SEEDS = range(100, 136)


def on_floats(seed):
    """Each sensor, our reading and MuJoCo's. Rays against meshes run in kernels only."""
    model = converged(random_model(seed, sensors=True))
    data, m = random_data(model, seed), Model(model)
    meshes = mujoco.mjtGeom.mjGEOM_MESH in model.geom_type
    sensors = [s for s in ModelSensor.of(model, range(model.nsensor)) if not lacking(m, s)]
    sensors = [s for s in sensors if not (meshes and s.kind == "rangefinder")]
    of_step, of_state = ([s.id for s in sensors if s.of_a_step == own] for own in (True, False))
    m = Model(model, {"xfrc_applied": data.xfrc_applied.tolist()}, sensors=of_step)
    state = state_of(data)
    ours = read_state(kinematics(m, state.qpos), state.qvel, of_state)

    def sense(now, first):
        ours.update(read_forces(now) if first else {})

    step(m, state, data.ctrl.tolist(), sense=sense)
    mujoco.mj_step(model, data)
    return [(sensor, ours[sensor.id], data.sensordata[sensor.columns]) for sensor in sensors]


def test_every_kind_on_floats():
    active = Counter()
    for seed in SEEDS:
        for sensor, ours, theirs in on_floats(seed):
            place = f"seed {seed}, {sensor.kind} {sensor.id}"
            assert_allclose(
                ours, theirs, rtol=1e-5, atol=1e-3 if sensor.of_a_step else 1e-8, err_msg=place
            )
            active[sensor.kind] += bool((theirs != 0).any() and theirs[0] != -1)
    kinds = {name for own in (StateSensors, ForceSensors) for name in vars(own) if name[0] != "_"}
    assert {kind for kind, count in active.items() if count} == kinds | {"rangefinder"}
