"""What the engine lacks is refused by name, and what it accepts is simulated."""

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose
from random_models import converged, random_data, random_model, state_of

import gpusim
from gpusim.errors import GpusimError
from gpusim.physics import coverage
from gpusim.physics.coverage import unsupported
from gpusim.physics.model import Model
from gpusim.physics.step import step

TEMPLATE = """
<mujoco>
  <option {option}><flag {flag}/></option>
  <asset>
    <hfield name="map" nrow="2" ncol="2" size="1 1 1 1"/>
    <mesh name="wedge" vertex="0 0 0  1 0 0  0 1 0  0 0 1"/>
  </asset>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 1"/>
    <site name="hook" pos="0 0 1"/>
    <body name="arm">
      <joint name="elbow" axis="0 1 0" {joint}/>
      <geom name="hand" size="0.1" pos="0.3 0 0.1"/>
      <site name="tip"/>
      {arm}
    </body>
    <body name="toy" pos="0.3 0.1 0.5">
      <joint name="socket" type="ball"/>
      <geom name="ball" size="0.1" pos="0 0 -0.3"/>
      <site name="knot" pos="0.1 0 -0.2"/>
    </body>
    {world}
  </worldbody>
  <tendon><fixed name="cord" {tendon}><joint joint="elbow" coef="1"/></fixed></tendon>
  <actuator>{actuator}</actuator>
  {extra}
</mujoco>"""
SLOTS = ("option", "flag", "joint", "arm", "world", "tendon", "actuator", "extra")


def model_with(**parts):
    return mujoco.MjModel.from_xml_string(TEMPLATE.format(**dict.fromkeys(SLOTS, "") | parts))


def actuator(tag, attributes):
    return {"actuator": f'<{tag} name="drive" {attributes}/>'}


BALL = '<geom geom="ball"/>'
PULLEY = """<site site="hook"/><pulley divisor="2"/><site site="knot"/><site site="tip"/>
    <pulley divisor="3"/><site site="knot"/>"""


def rope(attributes, between=""):
    path = f'<site site="tip"/>{between}<site site="hook"/>'
    return f'<tendon><spatial name="rope" {attributes}>{path}</spatial></tendon>'


REFUSED = {
    "the implicit integrator": {"option": 'integrator="implicit"'},
    "the discrete integrator": {"option": 'integrator="discrete"'},
    "the noslip solver": {"option": 'noslip_iterations="2"'},
    "fluid forces": {"option": 'viscosity="0.1"'},
    "fluid forces (option density": {"option": 'density="1"'},
    "a tendon that wraps around a sphere (tendon 'rope')": {"extra": rope('stiffness="1"', BALL)},
    "a tendon that wraps": {"extra": rope("", BALL), **actuator("motor", 'tendon="rope"')},
    "flexes": {"world": '<flexcomp name="f" type="grid" count="2 1 1" dim="1" spacing="1 1 1"/>'},
    "plugins": {
        "extra": '<extension><plugin plugin="mujoco.pid"/></extension>',
        **actuator("plugin", 'joint="elbow" plugin="mujoco.pid"'),
    },
    "actuator trntype site (actuator 'drive')": actuator("motor", 'site="tip"'),
    "actuator trntype body": actuator("adhesion", 'body="arm" ctrlrange="0 1"'),
    "actuator dyntype muscle": actuator("muscle", 'joint="elbow" lengthrange="0 1"'),
    "actuator gaintype user": actuator("general", 'joint="elbow" gaintype="user"'),
    "actuator biastype user": actuator("general", 'joint="elbow" biastype="user"'),
    "an actuator on a ball or free joint": actuator("motor", 'joint="socket"'),
    "a moving hfield (geom 'raft')": {"arm": '<geom name="raft" type="hfield" hfield="map"/>'},
}


@pytest.mark.parametrize("reason", REFUSED)
def test_features_are_refused_by_name(reason):
    assert any(found.startswith(reason) for found in unsupported(model_with(**REFUSED[reason])))


@pytest.mark.parametrize("field", coverage._MUST_BE_ZERO)
def test_fields_that_must_be_zero(field):
    pair = '<contact><pair name="grip" geom1="hand" geom2="ball"/></contact>'
    model = model_with(extra=pair, **actuator("motor", 'joint="elbow"'))
    assert unsupported(model) == []
    getattr(model, field).flat[-1] = 1
    feature, kind = coverage._MUST_BE_ZERO[field]
    name = {"geom": "ball", "pair": "grip", "actuator": "drive", "tendon": "cord"}.get(kind)
    assert unsupported(model) == [f"{feature} ({kind if name else 'joint'} {name or 'socket'!r})"]


@pytest.mark.parametrize("flag", ["override", "sleep", "diagexact", "speculative", "primalnoslip"])
def test_enable_flags(flag):
    model = model_with()
    model.opt.enableflags = int(getattr(mujoco.mjtEnableBit, f"mjENBL_{flag.upper()}"))
    assert unsupported(model) == [f"the {flag} flag"]


def test_what_only_an_edited_model_can_have():
    model = model_with(**actuator("motor", 'joint="elbow"'))
    model.actuator_actnum[0] = 2
    model.geom_type[model.geom("hand").id] = mujoco.mjtGeom.mjGEOM_PLANE
    reasons = unsupported(model)
    assert "an actuator with several inputs or activations (actuator 'drive')" in reasons
    assert "a moving plane (geom 'hand')" in reasons


def test_a_model_with_no_joints():
    assert unsupported(mujoco.MjModel.from_xml_string("<mujoco/>")) == ["a model with no joints"]


def test_size_limits(monkeypatch):
    hinged = '<body><joint/><geom size="0.1" contype="0" conaffinity="0"/></body>'
    points = np.random.default_rng(0).normal(size=(100, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    globe = f'<asset><mesh name="globe" vertex="{" ".join(map(str, points.flat))}"/></asset>'
    on_floor = '<geom name="g" type="mesh" mesh="globe" contype="0" conaffinity="0"/>'
    pair = '<contact><pair geom1="floor" geom2="g"/></contact>'
    monkeypatch.setattr(coverage, "MAX_FIELD_SAMPLES", 4)
    monkeypatch.setattr(coverage, "MAX_HULL_CORNERS", 500)
    monkeypatch.setattr(coverage, "MAX_PAIRS", 20)
    for what, parts in {
        "dofs": {"world": hinged * coverage.MAX_DOFS},
        "bodies": {"world": "<body/>" * coverage.MAX_BODIES},
        "pairs of geoms": {"arm": '<geom size="0.1"/>' * 10},
        "rows of equalities": {"extra": '<equality><weld body1="arm"/></equality>' * 9},
        "face corners": {"arm": on_floor, "extra": globe + pair},
        "height samples": {
            "extra": '<asset><hfield name="big" nrow="3" ncol="2" size="1 1 1 1"/></asset>'
        },
    }.items():
        reason = unsupported(model_with(**parts))[0]
        assert reason.startswith("more than") and what in reason


def test_make_sim_names_the_feature_and_the_way_out():
    with pytest.raises(GpusimError, match=r"noslip.*backend=mujoco"):
        gpusim.make_sim(model_with(option='noslip_iterations="2"'), 1, "fused", "cpu")


def assert_steps_as_mujoco(model, seed=0):
    assert unsupported(model) == []
    data = random_data(converged(model), seed)
    m = Model(model, {"xfrc_applied": data.xfrc_applied.tolist()})
    ours = step(m, state_of(data), data.ctrl.tolist())
    mujoco.mj_step(model, data)
    assert_allclose(ours.qvel, data.qvel, rtol=0, atol=1e-6)


ACCEPTED = {
    "a mocap body with a child": {
        "world": """<body mocap="true" pos="2 0 1"><geom size="0.1"/>
            <body pos="0.1 0 0"><joint type="slide"/><geom size="0.1"/></body></body>"""
    },
    "a disabled equality": {
        "flag": 'equality="disable"',
        "extra": '<equality><joint joint1="elbow"/></equality>',
    },
    "a wrapped tendon that only shows": {"extra": rope("", BALL)},
    "an equality that starts a metre from satisfied": {
        "extra": '<equality><weld body1="arm" body2="toy" relpose="1 0 0 0 1 1 0"/></equality>'
    },
    "a history with no delay": actuator("motor", 'joint="elbow" nsample="3"'),
    "an integrated velocity": actuator("intvelocity", 'joint="elbow" actrange="-9 9"'),
    "a servo far from its target": actuator("position", 'joint="elbow" gear="0.01"'),
    "a damper": actuator("damper", 'joint="elbow" kv="1" ctrlrange="0 1"'),
    "a cylinder": actuator("cylinder", 'joint="elbow" timeconst="0.1" bias="1 2 3"'),
    "a limit whose margins overlap": {"joint": 'range="-1 1" margin="0.5"'},
    "parallel capsules": {
        "world": """<geom type="capsule" size="0.1 0.3" pos="2 0 1"/>
            <body pos="2.15 0 1.2"><joint type="slide" axis="1 0 0"/>
            <geom type="capsule" size="0.1 0.2"/></body>"""
    },
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_unusual_models_that_are_accepted(name):
    for seed in range(5):
        assert_steps_as_mujoco(model_with(**ACCEPTED[name]), seed)


@pytest.mark.parametrize("integrator", ["Euler", "implicitfast"])
@pytest.mark.parametrize("between", ["", '<site site="knot"/>', PULLEY])
@pytest.mark.parametrize("equality", ["", '<equality><tendon tendon1="rope"/></equality>'])
def test_spatial_tendons(integrator, between, equality):
    passive = 'stiffness="30" damping="2" frictionloss="0.5" range="0 0.9" limited="true"'
    parts = {
        "option": f'integrator="{integrator}"',
        "arm": '<site name="wrist" pos="0.2 0.1 0.3"/>',
        "extra": rope(passive, between).replace('"tip"', '"wrist"') + equality,
        **actuator("position", 'tendon="rope" kp="20" kv="3"'),
    }
    for seed in range(4):
        assert_steps_as_mujoco(model_with(**parts), seed)


def test_limits_of_tendons_that_oppose_each_other_on_the_same_joints():
    arm = '<body pos="0.3 0 0"><joint name="tip"/><geom size="0.03" pos="0.1 0 0"/></body>'
    tendons = "".join(
        f'<fixed range="-0.01 0.02" frictionloss="0.1"><joint joint="elbow" coef="{elbow}"/>'
        f'<joint joint="tip" coef="{tip}"/></fixed>'
        for elbow, tip in [(0.5, 0.25), (-1, -0.5), (0.5, -0.25), (0, 0.3), (0, -0.7)]
    )
    for seed in range(4):
        assert_steps_as_mujoco(model_with(arm=arm, extra=f"<tendon>{tendons}</tendon>"), seed)


def test_a_spatial_tendon_within_a_floating_tree():
    world = """<body pos="3 0 2"><freejoint/><geom size="0.1"/><site name="a" pos="0 0.1 0.1"/>
        <body pos="0.3 0 0"><joint/><geom size="0.05" pos="0.1 0 0"/>
        <site name="b" pos="0.1 0 0"/></body>
        <body pos="0 0.3 0"><joint/><geom size="0.05" pos="0.1 0 0"/>
        <site name="c" pos="0.1 0 0"/></body>
        </body>"""
    for end in "ac":
        path = f'<site site="b"/><site site="{end}"/>'
        extra = f'<tendon><spatial stiffness="30" damping="5">{path}</spatial></tendon>'
        assert_steps_as_mujoco(
            model_with(option='integrator="implicitfast"', world=world, extra=extra)
        )


@pytest.mark.parametrize("flag", ["MIDPHASE", "NATIVECCD", "ISLAND", "MULTICCD", "SENSOR"])
def test_flags_that_change_nothing(flag):
    for seed in range(15):
        model = random_model(seed)
        model.opt.disableflags |= int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag}"))
        model.opt.enableflags = int(mujoco.mjtEnableBit.mjENBL_ENERGY)
        assert_steps_as_mujoco(model, seed)


def test_a_model_with_many_contacts_fits_a_small_stack():
    model = model_with(arm='<geom size="0.1" pos="0.3 0 0"/>' * 450)
    assert unsupported(model) == []
    sim = gpusim.make_sim(converged(model), 3, "fused", "cpu")
    assert 4 * sim.source.local_floats * sim.source.lanes - sim.source.scratch_bytes <= 2**18
    sim.step(np.zeros((3, 0)))
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data)
    assert_allclose(sim.qvel[2], data.qvel, atol=1e-4)
