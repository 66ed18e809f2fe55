"""Sensors on each backend, against C MuJoCo."""

import mujoco
import numpy as np
import pytest
import torch
from backends.oracle import engines
from numpy.testing import assert_allclose
from random_models import random_data, random_model

from gpusim import GpusimError, make_sim
from gpusim.backends.fused.kernel import ModelLayout, locate_program, step_source
from gpusim.benchmarks.gpu_check.workbench import CTRL, SENSORS, N, sensor_errors, simulator, spec
from gpusim.codegen import render
from gpusim.physics.model import Model
from gpusim.physics.sensors.coverage import lacking
from gpusim.physics.sensors.kinds import ModelSensor

SEED = 48
ENGINES = engines("mujoco", "fused", "mjwarp", "mjx")
NOT_ON_MJX = {name for name in SENSORS if "limit" in name}
NOT_ON_MJX |= {
    "insidesite8",
    "contact13",
    "contact15",
}


@pytest.mark.parametrize("engine", ENGINES)
def test_every_kind_reads_as_in_mujoco(engine):
    sim = simulator(*engine)
    errors = sensor_errors(sim)
    assert set(SENSORS) - set(errors) == (NOT_ON_MJX if sim.backend == "mjx" else set())
    limit = {"mujoco": 1e-6, "mjx": 1e-2}.get(sim.backend, 2e-3)  # MJX's connect has no J_dot
    assert {name: error for name, error in errors.items() if error > limit} == {}
    for name in set(SENSORS) - set(errors):
        with pytest.raises(GpusimError, match=f"sensor '{name}': backend=mjx lacks"):
            sim.sensor(name)


@pytest.mark.parametrize("engine", ENGINES)
def test_readings_through_a_reset_a_mocap_move_and_a_saved_state(engine):
    sim = simulator(*engine)
    sim.step(CTRL, 10)
    names = ("touch11", "jointpos0", "rangefinder11")
    before = [sim.sensor(name).clone() for name in names]
    saved = {name: value.clone() for name, value in sim.state.items()}
    sim.reset(mask=torch.arange(N) == 1)
    for name, old in zip(names[:2], before, strict=False):
        assert old.all() and sim.sensor(name)[1] == 0
        assert torch.equal(sim.sensor(name)[[0, 2, 3]], old[[0, 2, 3]])
    sim.mocap_pos[1, 0] = sim.qpos.new_tensor([0, 0, 0.25])
    assert 0.1 < sim.sensor("rangefinder11")[1] < 0.13  # the paddle, in place of the tent
    sim.load_state(saved)
    for name, old in zip(names, before, strict=True):
        assert_allclose(sim.sensor(name).cpu(), old.cpu(), atol=1e-6)


@pytest.mark.parametrize("backend", ["mujoco", "fused"])
def test_a_random_model_whose_sensors_are_first_read_after_a_step(backend):
    model = random_model(SEED, 2, ("sphere",), sensors=True)
    model.opt.integrator = mujoco.mjtIntegrator.mjINT_RK4
    model.geom_gap[:], model.pair_gap[:], model.opt.tolerance = 0, 0, 1e-10
    sim = make_sim(model, 19, backend, "cpu", sensors=True)
    envs = [random_data(model, seed) for seed in range(19)]

    def field(name):
        return np.array([getattr(data, name) for data in envs])

    sim.reset(field("qpos"), field("qvel"))
    sim.state["act"].copy_(torch.tensor(field("act")))
    if backend == "fused":  # spares the test a second kernel: only the first is left to find
        sim.track_sensors([sim.sensors.names[i] for i in sim.sensors.readable(of_a_step=True)])
    sim.step(field("ctrl"), 2)
    if backend == "fused":
        sim.sensors.tracked.clear()
        sim.state["sensordata"].zero_()
    for data in envs:
        data.xfrc_applied = 0.0
        mujoco.mj_step(model, data, 2)
    of_step, load = field("sensordata"), np.abs(field("qfrc_constraint")).max(1, keepdims=True)
    ties = np.array([(data.efc_force[data.contact.efc_address] == 0).sum() > 1 for data in envs])
    for data in envs:
        mujoco.mj_forward(model, data)
    for sensor in sim.sensors.all:
        wanted = (of_step if sensor.of_a_step else field("sensordata"))[:, sensor.columns]
        error = np.abs(sim.sensor(sim.sensors.names[sensor.id]).numpy() - wanted)
        if sensor.kind == "contact" and sensor.reduction == "maxforce":
            error[ties] = 0.0  # contacts with no force come in any order
        scale = 1 + np.abs(wanted).max(1, keepdims=True) + 0.1 * load * sensor.of_a_step
        assert (error / scale).max() < 1e-3, (sensor.kind, sensor.id)
    assert not ties.all()
    assert_allclose(sim.qvel, field("qvel"), atol=1e-3)


def test_rays_meet_a_height_field_and_a_crowd_of_boxes():
    own, rng = mujoco.MjSpec(), np.random.default_rng(0)
    own.add_hfield(name="map", nrow=9, ncol=9, size=[3, 3, 0.3, 0.1], userdata=rng.random(81))
    own.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname="map")
    for pos in rng.uniform([-1, -1, 0.3], 1, (20, 3)):
        box = {"size": rng.uniform(0.1, 0.3, 3), "pos": pos, "quat": rng.normal(size=4)}
        own.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, **box)
    body = own.worldbody.add_body(mass=1, inertia=[1, 1, 1])
    body.add_freejoint(), body.add_site(name="eye", quat=[0, 1, 0, 0])
    kind, site = mujoco.mjtSensor.mjSENS_RANGEFINDER, mujoco.mjtObj.mjOBJ_SITE
    own.add_sensor(name="range", type=kind, objtype=site, objname="eye", intprm=[0b10001, 0, 0])
    sim = make_sim(own, 64, "fused", "cpu", sensors=True)
    sim.reset(
        rng.uniform([-1, -1, 0.4, 1, -0.3, -0.3, -0.3], [1, 1, 1.2, 1, 0.3, 0.3, 0.3], (64, 7))
    )
    data = mujoco.MjData(sim.model)
    for qpos, reading in zip(sim.qpos.numpy(), sim.sensor("range"), strict=True):
        data.qpos = qpos
        mujoco.mj_forward(sim.model, data)
        assert_allclose(reading, data.sensordata, atol=1e-4)


def test_a_kernel_grows_only_by_the_sensors_that_are_read():
    model = spec().compile()
    sensors = ModelSensor.of(model, range(model.nsensor))
    bare, layout = ModelLayout(model), ModelLayout(model, sensors=sensors)
    gyro, touch, ray = (model.sensor(name).id for name in ("gyro10", "touch11", "rangefinder11"))
    plain, unread = (step_source(model, own, 1).operations for own in (bare, layout))
    assert unread < 1.01 * plain < step_source(model, layout, 1, [touch]).operations < 1.2 * plain
    few, many = (render(locate_program(model, layout, ids), 1) for ids in ([gyro], [gyro, ray]))
    assert few.operations < 0.5 * many.operations


@pytest.mark.parametrize(
    ("sensor", "feature"),
    [
        ("<clock/>", "type clock"),
        ('<distance geom1="a" geom2="b"/>', "type geomdist"),
        ('<rangefinder camera="eye"/>', "on a camera"),
        ('<framepos objtype="camera" objname="eye"/>', "isn't fixed"),
        ('<contact geom1="a"/>', "`gap`"),
    ],
)
def test_what_the_fused_engine_lacks_is_named(sensor, feature):
    model = mujoco.MjModel.from_xml_string(f"""<mujoco><worldbody><geom name="a" size="1"/>
        <body><freejoint/><geom name="b" size="1" gap="0.1"/><camera name="eye" mode="track"/>
        </body></worldbody><sensor>{sensor}</sensor></mujoco>""")
    assert feature in lacking(Model(model), *ModelSensor.of(model, [0]))


def test_a_wrong_read_says_what_to_do():
    with pytest.raises(GpusimError, match="sensors=True"):
        make_sim(spec(), N, "mujoco").sensor("gyro10")
    with pytest.raises(GpusimError, match=r"'gyro'.*gyro10"):
        simulator("mujoco").sensor("gyro")
    late = spec().copy()
    late.sensor("gyro10").nsample, late.sensor("gyro10").delay = 3, 0.004
    with pytest.raises(GpusimError, match=r"'gyro10'.*`delay`"):
        make_sim(late, N, "mujoco", sensors=True).sensor("gyro10")
