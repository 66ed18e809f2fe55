"""A file's sensors and a task's own, from import to export."""

import mujoco
import pytest
import torch
from numpy.testing import assert_allclose
from small_envs import ARM, go1, idle, term

from gpusim import GpusimError
from gpusim.config.robot import RobotSpec
from gpusim.deploy.readings import tell_of_unmeasured
from gpusim.deploy.recording import Recording
from gpusim.robots.freeze import freeze
from gpusim.robots.load import load_robot

SENSORS = """<actuator><motor name="drive" joint="elbow"/><motor joint="yaw"/></actuator>
<sensor>
  <force name="wrist" site="hand" cutoff="50"/><actuatorfrc name="effort" actuator="drive"/>
  <contact name="floor" geom1="floor" body2="lower" data="found force" reduce="maxforce" num="2"/>
  <jointpos name="dial" joint="dial"/>
</sensor></mujoco>"""
DIAL = '<body name="dial" pos="2 0 0"><joint name="dial"/><geom/></body></worldbody>'
IMU = [
    "sensors.spin={type:frameangvel,objtype:xbody,objname:trunk}",
    "sensors.place={type:framepos,objtype:xbody,objname:trunk}",
    "sensors.foot={type:framepos,objtype:xbody,objname:FR_calf,reftype:xbody,refname:trunk}",
    "sensors.load={type:contact,subtree2:trunk,data:force,reduce:netforce}",
]


def observed(*names):
    return [f"observations.policy.{name}={{func:sensor,name:{name}}}" for name in names]


def height(env):
    return env.sensor("place")[:, 2:]


def test_import_keeps_the_sensors_and_so_does_a_runs_copy(tmp_path):
    (tmp_path / "arm.xml").write_text(
        ARM.replace("</mujoco>", SENSORS).replace("</worldbody>", DIAL)
    )
    robot = load_robot(RobotSpec(source=str(tmp_path / "arm.xml"), objects=[]), walking=False)
    assert any("sensors" in line and line.endswith("dial") for line in robot.changes)
    stored = freeze(robot, tmp_path).replace(source=str(tmp_path / "robot.mjz"))
    for model in (robot.model, load_robot(stored, walking=False).model):
        assert [model.sensor(i).name for i in range(model.nsensor)] == ["wrist", "effort", "floor"]
        assert model.sensor("wrist").cutoff == 50 and model.sensor("floor").dim == 8
        assert model.sensor("floor").objid == model.geom("ground").id
        assert (
            model.actuator(int(model.sensor("effort").objid[0])).trnid[0] == model.joint("elbow").id
        )


def test_the_term_is_traced_and_reads_as_on_c_mujoco(tmp_path):
    (tmp_path / "arm.xml").write_text(
        ARM.replace("</mujoco>", SENSORS).replace("</worldbody>", DIAL)
    )
    keys = [f"robot={tmp_path / 'arm.xml'}", "sensors.gyro={type:gyro,site:hand}"]
    keys += ["observations.seen.own={func:sensor,name:[gyro,'wr.*']}", "episode_seconds=0.06"]
    fused, plain = (go1(*keys, task="reach", backend=own) for own in ("fused", "mujoco"))
    assert all(fused.fused.values()) and len(fused.sim.sensors.tracked) == 2
    for _ in range(4):  # through a reset
        ours, theirs = (env.step(idle(env) + 0.3) for env in (fused, plain))
        assert_allclose(ours[0]["seen"], theirs[0]["seen"], atol=2e-3)
        assert_allclose(*(x[4]["final_obs"]["seen"] for x in (ours, theirs)), atol=2e-3)
    assert ours[0]["seen"].shape == (4, 6) and ours[0]["seen"].abs().max() > 1


def test_blind_keeps_what_a_robot_could_carry():
    env = go1(*IMU, *observed("spin", "place", "foot", "load"), "blind=true")
    assert {"spin", "place", "foot", "load"} & set(env.terms.observations["policy"]) == {
        *("spin", "foot", "load")
    }
    for _ in range(25):
        env.step(idle(env))
    weight = 9.81 * mujoco.mj_getTotalmass(env.sim.model)
    assert_allclose(env.sensor("load")[:, 2], weight, rtol=0.5)
    with pytest.raises(GpusimError, match="can't tell"):
        go1(*IMU, term("observations.policy.height", height), "blind=true")


def test_an_export_takes_each_sensor_as_a_reading():
    own = term("observations.policy.height", height)
    env = go1(*IMU, *observed("load"), own, "fuse=false", "randomize=null", num_envs=1)
    recording = Recording(env)
    assert (recording.needs["load"], recording.needs["height"]) == (
        ["sensor_load"],
        ["sensor_place"],
    )
    unmeasured = tell_of_unmeasured(env, recording.needs)
    assert "height" in unmeasured and "load" not in unmeasured
    given = recording.tape.examples | {"sensor_load": torch.tensor([[1.0, 2.0, 3.0]])}
    assert recording.tape.replay(given)(recording.terms["load"]).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["sensors.a={site:x}"], r"task\.sensors\.a: it needs the `type`"),
        (["sensors.a={type:tuch,site:x}"], r"task\.sensors\.a: .*tuch"),
        (["sensors.a={type:touch,site:nowhere}"], r"task\.sensors\.a: .*nowhere"),
        (observed("pad"), r"task\.sensors"),
        ([*IMU, *observed("lod")], r"'lod'.*load"),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(GpusimError, match=message):
        go1(*keys)
