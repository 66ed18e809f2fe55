"""MotrixSim, behind the few calls that `bench=engine` times."""

import re
from functools import cache
from pathlib import Path

import mujoco
import numpy as np
import torch

from gpusim.errors import GpusimError
from gpusim.physics.model import BALL, FREE


@cache
def _start(threads: int) -> None:
    import motrixsim

    motrixsim.init_thread_pool(threads)


class MotrixSim:
    device = torch.device("cpu")

    def __init__(
        self, spec: mujoco.MjSpec | None, model: mujoco.MjModel, num_envs: int, threads: int
    ) -> None:
        import motrixsim

        if spec is None:
            raise GpusimError("MotrixSim can't read a compiled model. Give the XML file.")
        _start(threads)
        folders = {k: Path(spec.modelfiledir, getattr(spec, k)) for k in ("meshdir", "texturedir")}
        spec = spec.copy()
        for key, folder in folders.items():
            setattr(spec, key, str(folder.resolve()))
        spec.modelfiledir = ""
        text = re.sub(r' colorspace="\w+"', "", spec.to_xml())  # an attribute that it refuses
        try:
            self._model = motrixsim.load_mjcf_str(text)
        except Exception as error:  # it has no class of its own for these
            raise GpusimError(f"MotrixSim can't load it: {str(error).splitlines()[0]}") from error
        self._data, self.num_envs = motrixsim.SceneData(self._model, [num_envs]), num_envs
        self._order = np.arange(model.nq)  # its quaternions have w last
        for kind, first in zip(model.jnt_type, model.jnt_qposadr, strict=True):
            if kind in (FREE, BALL):
                start = first + (3 if kind == FREE else 0)
                self._order[start : start + 4] = start + np.array([1, 2, 3, 0])

    def reset(self, qpos: np.ndarray) -> None:
        self._data.set_dof_pos(np.ascontiguousarray(qpos[:, self._order], np.float32), self._model)

    def step(self, ctrl: np.ndarray, substeps: int) -> None:
        self._data.actuator_ctrls = ctrl
        self._model.step_n(self._data, substeps)
