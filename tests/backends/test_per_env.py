"""Sizes, places, gravity, softness, equalities and mocap poses that differ between envs."""

import copy

import mujoco
import numpy as np
import pytest
import torch
from backends.oracle import engines
from numpy.testing import assert_allclose
from random_models import converged, random_data, random_model, state_of

from gpusim import GpusimError, make_camera, make_sim
from gpusim.backends.sizes import masses_after
from gpusim.benchmarks.gpu_check import workbench
from gpusim.benchmarks.gpu_check.workbench import CTRL, N, simulator, stepped, variants
from gpusim.physics.coverage import unsupported
from gpusim.physics.model import Model
from gpusim.physics.softness import mixed_softness
from gpusim.physics.step import step

ENGINES = engines("mujoco", "fused", "mjwarp", "mjx")
ROCK = "-.1 -.1 -.03  .1 -.08 -.03  .09 .1 -.03  -.07 .1 -.03  0 .02 .08"


@pytest.mark.parametrize("engine", ENGINES)
def test_each_env_steps_as_its_own_model_does(engine):
    sim, wanted = simulator(*engine), stepped(10)
    assert_allclose(sim.params["body_mass"].cpu(), workbench.field("body_mass"), rtol=1e-5)
    sim.step(CTRL, 10)
    assert min(data.ncon for _, data in wanted) >= 2
    limit = 5e-3 if sim.backend == "mjx" else 1e-3  # MJX's connect has no J_dot
    assert_allclose(sim.qvel.cpu(), [data.qvel for _, data in wanted], atol=limit)
    for model, data in wanted:
        mujoco.mj_kinematics(model, data)
    assert_allclose(sim.bodies.pos.cpu(), [data.xpos for _, data in wanted], atol=1e-4)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_mocap_pose_shows_at_once_outlasts_a_reset_and_is_part_of_the_state(engine):
    sim = simulator(*engine)
    paddle, before = sim.model.body("paddle").id, sim.bodies.pos.clone()
    saved = {name: value.clone() for name, value in sim.state.items()}
    sim.mocap_pos[1, 0, 2] += 1.0
    for _ in range(2):
        assert_allclose((sim.bodies.pos - before)[:, paddle, 2].cpu(), [0, 1, 0, 0], atol=1e-6)
        sim.reset()
    assert sim.params["eq_active"][:, 0].tolist() == [0, 1, 0, 1]
    sim.load_state(saved)
    assert_allclose(sim.bodies.pos.cpu(), before.cpu(), atol=1e-6)


def test_a_camera_sees_each_envs_geometry():
    sim = simulator("fused")
    settings = {"pos": (0.2, -1.0, 0.2), "look_at": (0.2, 0, 0.2), "width": 24, "height": 24}
    camera = make_camera(sim, outputs=["depth"], far=3.0, **settings)
    depth, turn = camera.render(sim.qpos).depth.numpy(), np.zeros((3, 3))
    mujoco.mju_quat2Mat(turn.ravel(), np.array(camera.view.quat))
    for own, (model, data) in zip(depth, variants(), strict=True):
        mujoco.mj_kinematics(model, data := copy.copy(data))
        for row, column in np.ndindex(24, 24):
            ray = turn @ [*np.multiply([column - 11.5, 11.5 - row], camera.view.pixel_size), -1]
            hit = mujoco.mj_ray(model, data, np.array(settings["pos"]), ray, None, True, -1, None)
            assert own[row, column] == pytest.approx(hit if 0 < hit < 3 else 3, abs=1e-3)


@pytest.mark.parametrize("seed", range(30))
def test_other_sizes_on_floats(seed):
    model, rng = converged(random_model(seed)), np.random.default_rng(seed)
    own, primitive = copy.copy(model), model.geom_type != mujoco.mjtGeom.mjGEOM_MESH
    own.geom_size[primitive] *= rng.uniform(0.7, 1.6, (primitive.sum(), 3))
    own.body_pos[1:] += rng.normal(0, 0.01, (model.nbody - 1, 3))
    mujoco.mj_setConst(own, mujoco.MjData(own))
    data = random_data(own, seed)
    names = ["geom_size", "body_pos", "eq_data", "tendon_invweight0", "body_invweight0"]
    fields = {name: getattr(own, name) for name in (*names, "dof_invweight0")}
    m = Model(model, fields | {"xfrc_applied": data.xfrc_applied.tolist()})
    ours = step(m, state_of(data), data.ctrl.tolist())
    mujoco.mj_step(own, data)
    assert_allclose(ours.qvel, data.qvel, atol=1e-5)


def rock(scale, other):
    """The model has one mesh at both scales, so only `geom_size` and `geom_pos` tell them apart."""
    return mujoco.MjModel.from_xml_string(f"""<mujoco>
        <asset><mesh name="rock" vertex="{ROCK}" scale="{scale} {scale} {scale}"/></asset>
        <worldbody>{other}<body pos="0 0 {0.03 * scale - 0.001}" euler="0.1 0.2 0"><freejoint/>
          <geom type="mesh" mesh="rock"/></body></worldbody></mujoco>""")


@pytest.mark.parametrize("kind", ["plane", "box", "capsule", "sphere"])
@pytest.mark.parametrize("scale", [0.6, 1.7])
def test_a_mesh_collides_as_one_that_was_made_at_its_scale(kind, scale):
    place = {"plane": "", "capsule": 'pos="0 0 -.3" euler="90 0 0"'}.get(kind, 'pos="0 0 -.3"')
    other = f'<geom type="{kind}" size=".3 .3 .3" {place}/>'
    model, own = rock(1, other), rock(scale, other)
    names = ["geom_size", "geom_pos", "body_ipos", "body_mass", "body_inertia", "body_invweight0"]
    state = state_of(mujoco.MjData(own))
    ours = step(Model(model, {name: getattr(own, name) for name in names}), state, [])
    assert ours.qvel[2] > -0.015  # it has met something
    assert_allclose(ours.qvel, step(Model(own), state, []).qvel, atol=1e-5)


@pytest.mark.parametrize("kind", ["sphere", "capsule", "ellipsoid", "cylinder", "box"])
def test_the_mass_follows_the_size(kind):
    def body(size):
        geom = f'<geom type="{kind}" size="{size}" pos=".1 0 .2" euler="10 20 30" density="700"/>'
        xml = f"<mujoco><worldbody><body><freejoint/>{geom}</body></worldbody></mujoco>"
        return mujoco.MjModel.from_xml_string(xml)

    model, own = body(".1 .2 .3"), body(".25 .1 .15")
    mass, inertia = masses_after(model, 1, torch.tensor(own.geom_size[None]))
    assert_allclose([*mass, *inertia[0]], [own.body_mass[1], *own.body_inertia[1]], rtol=1e-9)


@pytest.mark.parametrize("rule", ["average", "series"])
def test_softness_is_mixed_as_mujoco_does(rule):
    solrefs = [(0.02, 1.0), (0.005, 0.3), (-900.0, -20.0), (-4e3, 0.0), (0.0, -5.0), (0.0, -30.0)]
    solimps = [(0.9, 0.95, 0.001, 0.5, 2.0), (0.0, 0.8, 0.02, 0.3, 3.0)]
    balls = '<body><freejoint/><geom size="1"/></body>' * 2
    xml = f'<mujoco><option solmix="{rule}"/><worldbody>{balls}</worldbody></mujoco>'
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_string(xml))
    for a, b in ((a, b) for a in solrefs for b in solrefs):
        model.geom_solref, model.geom_solimp = [a, b], solimps
        mujoco.mj_fwdPosition(model, data)
        ours = mixed_softness(Model(model), a + solimps[0], b + solimps[1])
        assert_allclose(ours, [*data.contact.solref[0], *data.contact.solimp[0]], atol=1e-9)


def test_what_cannot_differ_is_refused_by_name():
    with pytest.raises(GpusimError, match=r"'bal'.*ball"):
        make_sim(workbench.spec(), N, "mujoco", per_env=["geom_size:bal"])
    sim = make_sim(workbench.spec(), N, "mujoco", per_env=["geom_size:ball"])
    sizes = sim.params["geom_size"]
    for value, message in ((sizes * 2, "'world' is the same"), (None, "'ball' must be pos")):
        if value is None:
            value = sizes.clone()
            value[2, sim.model.geom("ball").id] = 0.0
        with pytest.raises(GpusimError, match=message):
            sim.set_params(geom_size=value)
    sim = make_sim(rock(1, ""), N, "mujoco", per_env=["geom_size"])
    with pytest.raises(GpusimError, match="mujoco can't change the size of a mesh"):
        sim.set_params(geom_size=sim.params["geom_size"] * 2)
    boxes = "".join(f'<geom type="box" size=".1 .1 .1" pos="{k} 0 0"/>' for k in range(16))
    assert "rough ground" in unsupported(rock(1, boxes), {"geom_size": [16]})[0]
