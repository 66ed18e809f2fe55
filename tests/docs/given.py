"""The files that a page may name without making them: a reader has their own."""

import shutil
from pathlib import Path

import numpy as np
import torch
from manual import ROOT
from small_envs import ARM

import gpusim
from gpusim.benchmarks.fit import hidden_motors, simulated_log
from gpusim.config.robot import RobotSpec
from gpusim.reports import write_csv
from gpusim.robots.load import load_robot
from gpusim.sysid.excitation import design
from gpusim.sysid.hanging import HangingRobot


def _text(content):
    return lambda path: path.write_text(content)


def _copy(source):
    return lambda path: shutil.copy(ROOT / source, path)


def _actuator_log(path):
    signals = np.random.default_rng(0).normal(size=(4, 250, 2))
    np.savez(path, **dict(zip(("target", "position", "velocity", "torque"), signals, strict=True)))


def _actuator_network(path):
    net = torch.nn.ModuleDict({"lstm": torch.nn.LSTM(2, 4), "linear": torch.nn.Linear(4, 1)})
    np.savez(path, **net.state_dict())


def _go2_log(path):
    go2, rng = (
        HangingRobot(load_robot(RobotSpec(source="go2")), None, None),
        np.random.default_rng(0),
    )
    write_csv(path, simulated_log(go2, design(go2, 4, 200, 0.3, 8), hidden_motors(go2, rng), rng))


MAKERS = {
    "examples": lambda path: shutil.copytree(ROOT / "examples", path),
    "runs/go1": lambda path: gpusim.train("go1_flat", out=path),
    "dog.urdf": _copy("tests/data/released/my_task/dog.urdf"),
    "my_robot.urdf": _copy("tests/data/released/my_task/dog.urdf"),
    "robot.xml": _copy("gpusim/robots/builtin/go1.xml"),
    "arm.xml": _text(ARM),
    "log.csv": _go2_log,
    "log.npz": _actuator_log,
    "lstm.npz": _actuator_network,
}


def provide(name, store):
    """Put it in the working folder. It is made once, in `store`."""
    if not (store / name).exists():
        MAKERS[name](store / name)
    (shutil.copytree if (store / name).is_dir() else shutil.copy)(store / name, Path(name))
