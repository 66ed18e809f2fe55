"""Objects in a task's scene, and the terms that read them, against C MuJoCo and closed forms."""

import mujoco
import numpy as np
import pytest
import trimesh
from small_envs import arm, idle

from gpusim import GpusimError
from gpusim.config.task import ObjectConfig
from gpusim.robots.objects import bounds, freeze_object

FLOOR = -0.1


@pytest.mark.parametrize(
    ("keys", "height", "volume"),
    [
        ("size:[0.02,0.04,0.06]", 0.06, 48e-6),
        ("shape:cylinder,size:[0.04,0.04,0.1]", 0.1, np.pi * 4e-5),
        ("shape:sphere,size:0.06", 0.06, np.pi * 36e-6),
        ("source:MESH,size:0.08", 0.02, 64e-6),
    ],
)
def test_an_object_has_its_size_and_rests_on_the_floor(tmp_path, keys, height, volume):
    trimesh.creation.box([80, 40, 20]).apply_translation([500, 0, 70]).export(tmp_path / "m.obj")
    keys = keys.replace("MESH", str(tmp_path / "m.obj"))
    env = arm(tmp_path, f"objects.object={{{keys}}}", "reset=null")
    assert env.sim.model.body("object").mass[0] == pytest.approx(600 * volume, rel=1e-5)
    for _ in range(10):
        env.step(idle(env))
    np.testing.assert_allclose(env.state.body("object").pos[:, 2], FLOOR + height / 2, atol=2e-4)


def test_a_runs_copy_of_a_mesh_is_the_same_object(tmp_path):
    trimesh.creation.cone(0.02, 0.05).export(tmp_path / "cone.ply")
    given = ObjectConfig(source=str(tmp_path / "cone.ply"))
    copy = given.replace(source=str(tmp_path / freeze_object("cone", given, tmp_path)))
    for each in (given, copy):
        np.testing.assert_allclose(bounds("cone", each)[1], [0.02, 0.02, 0.025], atol=1e-6)


def test_the_terms_agree_with_mujoco(tmp_path):
    terms = "object_position:{frame:hand},object_orientation:{frame:hand},object_offset:{}"
    env = arm(
        tmp_path,
        "objects.object={size:0.04,pos:[0.5,0.1,0.2],friction:0.3}",
        "events.place_object={when:reset,spread:[0.1,0.02]}",
        f"observations.seen={{{terms}}}",
        num_envs=100,
    )
    moved = (env.state.body("object").pos - env.constant([0.5, 0.1, 0.2])).abs().amax(0)
    np.testing.assert_allclose(moved, [0.1, 0.02, 0], rtol=0.1, atol=1e-6)
    assert env.state.body("object").rotation[:, 0, 0].min() < -0.9
    for _ in range(20):
        seen = env.step(idle(env))[0]["seen"][0]
    data = mujoco.MjData(env.sim.model)
    data.qpos = env.state.qpos[0]
    mujoco.mj_forward(env.sim.model, data)
    hand, own = data.site("hand"), data.body("object")
    vectors = np.array([own.xpos - hand.xpos, own.xmat[0::3], own.xmat[2::3]])
    expected = [
        *(vectors @ hand.xmat.reshape(3, 3)).ravel(),
        *(env.commands["target"][0].numpy() - own.xpos),
    ]
    np.testing.assert_allclose(seen, expected, atol=1e-5)
    assert set(data.contact.friction[:, 0]) == {0.3}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("shape:box", "needs a `size`"),
        ("shape:cylinder,size:[1,2,1]", "it is round"),
        ("source:FOLDER/none.stl", "no such file"),
        ("source:FOLDER/big.stl", r"millimetres. Set task.objects.cup.size=0.08"),
        ("source:FOLDER/arm.xml,mass:1", "gives its own mass"),
    ],
)
def test_a_bad_object_is_refused(tmp_path, keys, message):
    trimesh.creation.box([80, 40, 20]).export(tmp_path / "big.stl")
    with pytest.raises(GpusimError, match=f"task.objects.cup: can't add .*{message}"):
        arm(tmp_path, f"objects.cup={{{keys.replace('FOLDER', str(tmp_path))}}}")
