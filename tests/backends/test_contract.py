"""What every backend promises, on every device, against plain C MuJoCo.

One simulator per backend serves all the tests, as each takes a compilation.
"""

import numpy as np
import pytest
import torch
from backends.oracle import (
    SUBSTEPS,
    engines,
    errors,
    expected,
    go1,
    on_rough_ground,
    snapshot,
    starts,
)

from gpusim import GpusimError, make_sim
from gpusim.backends.parameters import PER_ENV_FIELDS, nominal
from gpusim.backends.simulator import CLEARED_BY_RESET

pytestmark = pytest.mark.optimised

N = 12
# The Go1 has no <pair>. `test_per_env.py` has the fields from `eq_active` on.
FIELDS = [f for f in PER_ENV_FIELDS[: PER_ENV_FIELDS.index("eq_active")] if f != "pair_friction"]
EVEN = np.arange(N) % 2 == 0
TOLERANCE = {  # for float32, in the worst env
    "qpos": 1e-4,
    "qvel": 1e-2,
    "pos": 1e-4,
    "quat": 1e-4,
    "lin_vel": 5e-3,
    "ang_vel": 1e-2,
    "actuator_force": 1e-2,
    "contact_force": 0.2,
}


@pytest.fixture(scope="module", params=engines("mujoco", "fused", "mjwarp", "mjx"))
def shared_sim(request):
    return make_sim(go1().spec, N, *request.param, per_env=FIELDS)


@pytest.fixture
def sim(shared_sim):
    shared_sim.set_params(**{name: nominal(go1().model, name) for name in FIELDS})
    shared_sim.reset()
    return shared_sim


@pytest.fixture(scope="module")
def start():
    return starts(N)


def assert_matches(sim, actual, wanted, names=tuple(TOLERANCE)):
    # Of a box with several corners in the ground, MJX keeps fewer than C MuJoCo.
    envs = ~(wanted["several_corners"] & (sim.backend == "mjx"))
    assert envs.mean() >= 0.75
    for name in names:
        limit = 1e-7 if sim.backend == "mujoco" else TOLERANCE[name]
        assert errors(actual[name], wanted[name])[envs].max() < limit, name


def assert_same(sim, first, second, envs=slice(None)):
    # On a GPU, the other two engines add up forces in whatever order their threads finish.
    exact = sim.device.type == "cpu" or sim.backend == "fused"
    for name in first if exact else TOLERANCE:
        limit = 0.0 if exact else TOLERANCE[name]
        torch.testing.assert_close(first[name][envs], second[name][envs], rtol=0, atol=limit)


def test_shapes_and_types(sim):
    model = go1().model
    assert sim.qpos.shape == (N, model.nq) and sim.qvel.shape == (N, model.nv)
    for value in (snapshot(sim) | sim.params).values():
        assert value.dtype == (torch.float64 if sim.backend == "mujoco" else torch.float32)
        assert value.device == sim.device and len(value) == N


def test_reset_defaults_to_qpos0_at_rest(sim, start):
    start.run(sim)
    sim.reset()
    assert errors(sim.qpos, np.tile(go1().model.qpos0, (N, 1))).max() < 1e-7
    assert not sim.qvel.any()


def test_step(sim, start):
    actual, wanted = start.run(sim), expected(start)
    assert_matches(sim, actual, wanted, ["qpos", "qvel", "actuator_force"])
    # Each within half of 1e-3 of the oracle, so any two backends are within 1e-3 of each other.
    assert np.median(errors(actual["qvel"], wanted["qvel"])) < 5e-4


def test_substeps_are_single_steps(sim, start):
    together = start.run(sim)
    sim.reset(start.qpos, start.qvel)
    for _ in range(SUBSTEPS):
        sim.step(start.ctrl)
        snapshot(sim)  # looking changes nothing
    assert_same(sim, snapshot(sim), together)


def test_contact_forces(sim, start):
    wanted = expected(start)
    touching = set(np.nonzero(wanted["contact_force"][..., 2] > 1.0)[1])
    assert touching & set(go1().feet) and touching - set(go1().feet)
    assert_matches(sim, start.run(sim), wanted, ["contact_force"])


def test_bodies_are_current_after_a_step_and_a_reset(sim, start):
    names = ["pos", "quat", "lin_vel", "ang_vel"]
    assert_matches(sim, start.run(sim), expected(start), names)
    sim.reset(start.qpos, start.qvel)
    assert_matches(sim, snapshot(sim), expected(start, substeps=0), names)


def test_masked_reset_forgets_the_past_and_leaves_others_alone(sim, start):
    other = starts(N, seed=1)
    fresh, carried_on = other.run(sim), start.run(sim, steps=2)
    before = start.run(sim)
    sim.reset(other.qpos, other.qvel, EVEN)
    after = snapshot(sim)
    assert_same(sim, after, before, ~EVEN)
    for name in CLEARED_BY_RESET:
        assert not after[name][EVEN].any(), name
        assert name == "act" or after[name][~EVEN].any(), name
    sim.step(np.where(EVEN[:, None], other.ctrl, start.ctrl), SUBSTEPS)
    assert_same(sim, snapshot(sim), fresh, EVEN)
    assert_same(sim, snapshot(sim), carried_on, ~EVEN)


def test_an_empty_mask_changes_nothing(sim, start):
    before, nobody = start.run(sim), np.zeros(N, dtype=bool)
    sim.reset(mask=nobody)
    sim.set_params(nobody, body_mass=2 * go1().model.body_mass)
    assert_same(sim, snapshot(sim), before)
    assert_same(sim, start.run(sim), before)


def test_reset_from_a_row_of_its_own_state(sim, start):
    before = start.run(sim)
    sim.reset(sim.qpos[3], sim.qvel[3])
    assert (sim.qpos == before["qpos"][3]).all() and (sim.qvel == before["qvel"][3]).all()


def varied_go1(field, rng):
    """Compiled anew, so that MuJoCo's compiler derives all that follows from the field."""
    spec, scale = go1().spec.copy(), lambda: rng.uniform(0.4, 2.5)
    for body in spec.bodies[1:]:
        compiled = go1().model.body(body.name)
        if not compiled.mass[0]:
            continue
        body.fullinertia[0], body.iquat, body.inertia = np.nan, compiled.iquat, compiled.inertia
        if field == "body_mass":
            body.mass *= scale()
        elif field == "body_inertia":
            body.inertia *= scale()
        elif field == "body_ipos":
            body.ipos += rng.uniform(-0.03, 0.03, 3)
    for joint in spec.joints[1:]:
        if field == "dof_armature":
            joint.armature = 0.02 * scale()
        elif field == "dof_damping":
            joint.damping[0] = scale()
        elif field == "dof_frictionloss":
            joint.frictionloss = rng.choice([0.0, scale()])
    for geom in spec.geoms if field == "geom_friction" else ():
        geom.friction[0] = 0.2 * scale()
    for servo in spec.actuators:
        if field == "actuator_gainprm":
            servo.gainprm[0] *= rng.uniform(0.9, 1.1)
        elif field == "actuator_biasprm":
            servo.biasprm[:3] = scale(), servo.biasprm[1] * 0.9, servo.biasprm[2] * scale()
        elif field == "actuator_forcerange":
            servo.forcerange = -scale(), scale()
    return spec.compile()


@pytest.mark.parametrize("field", FIELDS)
def test_per_env_field(sim, start, field):
    rng = np.random.default_rng(0)
    models = [varied_go1(field, rng) for _ in range(N)]
    values, xfrc = np.array([nominal(model, field) for model in models]), None
    if field == "xfrc_applied":
        values = xfrc = rng.uniform(-1, 1, values.shape) * [5, 5, 5, 0.2, 0.2, 0.2]
    wanted = expected(start, models, xfrc)
    assert np.median(np.abs(wanted["qvel"] - expected(start)["qvel"]).max(axis=1)) > 0.02
    sim.set_params(**{field: values})
    assert_matches(sim, start.run(sim), wanted)


def test_masked_set_params(sim, start):
    plain, heavy = start.run(sim), varied_go1("body_mass", np.random.default_rng(0))
    sim.set_params(EVEN, body_mass=heavy.body_mass)
    actual = start.run(sim)
    assert_same(sim, actual, plain, ~EVEN)
    assert_matches(sim, actual, expected(start, [heavy, go1().model] * (N // 2)))


def test_load_state_repeats_the_steps_that_followed(sim, start):
    before = start.run(sim)
    saved = {name: value.cpu().clone() for name, value in sim.state.items()}
    sim.step(start.ctrl, SUBSTEPS)
    after = snapshot(sim)
    sim.load_state(saved)
    assert_same(sim, snapshot(sim), before)
    sim.step(start.ctrl, SUBSTEPS)
    assert_same(sim, snapshot(sim), after)


def test_state_is_the_engines_own_memory(sim, start, monkeypatch):
    if sim.backend == "mjx":
        advance, calls = sim._advance_all, []

        def spy(inputs, substeps):
            calls.append((inputs, advance(inputs, substeps)))
            return calls[-1][1]

        monkeypatch.setattr(sim, "_advance_all", spy)
    given = {name: sim.state[name].data_ptr() for name in ("qpos", "qvel")}
    start.run(sim)
    for name, view in (("qpos", sim.qpos), ("qvel", sim.qvel)):
        if sim.backend == "mjx":
            read, written = (arrays[name].unsafe_buffer_pointer() for arrays in calls[0])
        elif sim.backend == "mjwarp":
            read = written = getattr(sim.d, name).ptr
        elif sim.backend == "mujoco":
            read = written = sim.batch.bind(name).ctypes.data
        else:
            assert view.untyped_storage().data_ptr() == sim.buffer.arrays["real_rows"].data_ptr()
            assert view.stride(0) == 1  # neighbouring threads read neighbouring addresses
            read = written = given[name]
        assert (read, written) == (given[name], view.data_ptr())


@pytest.mark.parametrize("where", ["qpos", "qvel", "ctrl", "xfrc_applied"])
def test_a_nan_env_is_alone_and_heals(sim, start, where):
    healthy, sick = start.run(sim, steps=2), np.arange(N) % 3 != 1
    values = {name: value.copy() for name, value in vars(start).items()}
    values["xfrc_applied"] = np.zeros((N, go1().model.nbody, 6))
    values[where][sick, 2] = np.nan
    sim.set_params(xfrc_applied=values.pop("xfrc_applied"))
    assert_same(sim, type(start)(**values).run(sim, steps=2), healthy, ~sick)
    assert sim.qpos[sick].isnan().any(dim=1).all() and sim.qvel[sick].isnan().any(dim=1).all()

    sim.set_params(xfrc_applied=nominal(go1().model, "xfrc_applied"))
    sim.reset(start.qpos, start.qvel, sick)
    assert all(value.isfinite().all() for value in snapshot(sim).values())
    for _ in range(2):
        sim.step(start.ctrl, SUBSTEPS)
    assert_same(sim, snapshot(sim), healthy, sick)
    sim.check()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda sim: sim.step(np.zeros((N, 11))), r"ctrl has shape \(12, 11\).*\(12, 12\)"),
        (lambda sim: sim.step(np.zeros(12)), "ctrl has shape"),
        (lambda sim: sim.step(None), "ctrl must be an array"),
        (lambda sim: sim.step([[0.0], [0.0, 1.0]]), "ctrl must be an array"),
        (lambda sim: sim.step(np.zeros((N, 12)), 0), "substeps must be"),
        (lambda sim: sim.step(np.zeros((N, 12)), 1.5), "substeps must be"),
        (lambda sim: sim.step(np.zeros((N, 12)), 2**32 + 1), "substeps must be at most"),
        (lambda sim: sim.peak_contact, "contacts=True"),
        (lambda sim: sim.reset(np.zeros((N, 18))), "qpos has shape"),
        (lambda sim: sim.reset(qvel=np.zeros((N + 1, 18))), "qvel has shape"),
        (lambda sim: sim.reset(mask=np.arange(N)), "booleans"),
        (lambda sim: sim.reset(mask=[True]), "booleans"),
        (lambda sim: sim.set_params(body_mas=1.0), "Did you mean body_mass"),
        (lambda sim: sim.set_params(body_mass=np.ones(N)), "body_mass has shape"),
        (lambda sim: sim.load_state({"qpos": sim.qpos}), "lacks qvel"),
        (lambda sim: sim.load_state(sim.state | {"act": sim.qpos}), "act has shape"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(sim, start, call, message):
    before = start.run(sim)
    with pytest.raises(GpusimError, match=message):
        call(sim)
    assert_same(sim, snapshot(sim), before)


@pytest.mark.parametrize("engine", engines("mujoco", "mjwarp", "mjx"))
def test_rough_ground_fits_the_default_buffers(engine, start):
    rough = make_sim(on_rough_ground(), 4, *engine)
    qpos = start.qpos[:4] + 0.03 * np.eye(19)[2]
    qpos[2, 3:7] = 0, 1, 0, 0  # on its back, the trunk touches many cells
    rough.reset(qpos)
    support = 0.0
    for step in range(40):
        rough.step(np.tile(go1().qpos[7:], (4, 1)), SUBSTEPS)
        support += rough.contact_force[..., 2].sum(dim=1) / 20 * (step >= 20)
    rough.check()
    assert (rough.qpos[:, 2] > 0.03).all() and (rough.qpos[:2, 2] > 0.2).all()
    weight = 9.81 * go1().model.body_mass.sum()
    assert errors(support, np.full(4, weight)).max() < 0.25 * weight
