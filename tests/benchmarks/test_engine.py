"""What `bench=engine` reports. No test here depends on a speed."""

import json

import pytest
from small_runs import refused

from gpusim.benchmarks.engine import model_names
from gpusim.benchmarks.results import speeds
from gpusim.cli import main

QUICK = ["bench", "bench=engine", "engines=fused", "num_envs=16", "steps=10", "threads=1"]
FLAIL = """
<mujoco>
  <option {option}/>
  <worldbody>
    <geom type="plane" size="0 0 1"/>
    <body pos="0 0 0.06"><freejoint/><geom type="cylinder" size="0.1 0.05"/>
      <body pos="0.2 0 0"><joint name="j" axis="0 1 0" damping="0.1"/><geom size="0.05"/>
        <body pos="0.1 0 0"><joint axis="0 1 0"/><geom size="0.05" pos="0.1 0 0"/></body>
      </body>
    </body>
  </worldbody>
  <actuator><position joint="j" kp="5"/></actuator>
</mujoco>"""


def write(folder, name, option=""):
    (folder / name).write_text(FLAIL.format(option=option))
    return folder / name


def test_it_tells_a_converged_solve_from_a_truncated_one_and_keeps_going(tmp_path, capsys):
    options = {"fine.xml": "", "cut.xml": 'iterations="1"', "wet.xml": 'density="1"'}
    files = ",".join(str(write(tmp_path, *item)) for item in options.items())
    assert main([*QUICK, f"model=[{files}]", f"out={tmp_path / 'out'}"]) == 0
    fine, cut, wet = rows = json.loads((tmp_path / "out/results.json").read_text())["rows"]
    assert fine["model"] == "fine" and fine["speedup"] > 0
    assert fine["p99_error"] < 1e-3 < cut["p99_error"]
    assert "fluid forces" in wet["error"] and "fluid forces" in capsys.readouterr().out
    assert [line["model"] for line in speeds.engine(rows)] == [fine["model"], cut["model"]]


def test_files_with_one_name_are_told_apart_by_their_folders():
    files = ["a/panda/cube.xml", "a/leap/cube.xml", "b/leap/cube.xml", "go1/scene.xml", "a/g1.xml"]
    assert model_names(files) == ["panda/cube", "a/leap/cube", "b/leap/cube", "go1", "g1"]
    assert model_names(["a/g1.xml", "a/g1.urdf"]) == ["g1.xml", "g1.urdf"]


@pytest.mark.parametrize(
    "override, message",
    [
        ("model=missing.xml", "no such file"),
        ("engines=[mjwrap]", "Did you mean mjwarp"),
        ("task=cartpole", "no MuJoCo physics"),
    ],
)
def test_bad_input(override, message, tmp_path, capsys):
    assert message in refused(capsys, *QUICK, override, f"out={tmp_path}")
