"""The files that a page may name without making them: a reader has their own."""

import shutil
from pathlib import Path

import numpy as np
import torch
from manual import ROOT
from small_envs import ARM

import gpusim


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


MAKERS = {
    "examples": lambda path: shutil.copytree(ROOT / "examples", path),
    "runs/go1": lambda path: gpusim.train("go1_flat", out=path),
    "dog.urdf": _copy("tests/data/released/my_task/dog.urdf"),
    "my_robot.urdf": _copy("tests/data/released/my_task/dog.urdf"),
    "robot.xml": _copy("gpusim/robots/builtin/go1.xml"),
    "arm.xml": _text(ARM),
    "log.npz": _actuator_log,
    "lstm.npz": _actuator_network,
}


def provide(name, store):
    """Put it in the working folder. It is made once, in `store`."""
    if not (store / name).exists():
        MAKERS[name](store / name)
    (shutil.copytree if (store / name).is_dir() else shutil.copy)(store / name, Path(name))
