"""Plays a log's targets to the model, with an env for each window and candidate."""

import copy

import numpy as np
import torch

from gpusim.backends.factory import make_sim
from gpusim.robots.prepare.measured import FIELDS
from gpusim.sysid.hanging import HangingRobot
from gpusim.sysid.windows import LogWindows

PER_JOINT = (*FIELDS, "encoder_offset")
# A steady torque that the model lacks, as from a wrong mass or a cable. It isn't kept.
BLOCKS = (*PER_JOINT, "load")
# A candidate is a vector: each of BLOCKS for all joints in turn, and then these two.
DELAY, GAIN = -2, -1  # s; and a factor on the servos' gains, which tests the robot's settings
_SERVO_FIELDS = ("actuator_gainprm", "actuator_biasprm")


def by_key(candidates: np.ndarray) -> dict[str, np.ndarray]:
    """Views of the values that each joint has."""
    return dict(zip(BLOCKS, np.split(candidates[..., :DELAY], len(BLOCKS), -1), strict=True))


def defaults(hanging: HangingRobot) -> np.ndarray:
    """The candidate that is the robot as it was given."""
    found = hanging.robot.properties
    values = [getattr(hanging.model, field)[hanging.dofs] for field in FIELDS.values()]
    offsets = [found.encoder_offset.get(name, 0.0) for name in hanging.names]
    return np.concatenate([*values, offsets, np.zeros(len(offsets)), [found.delay, 1.0]])


class LogReplay:
    def __init__(
        self,
        hanging: HangingRobot,
        windows: LogWindows,
        backend: str = "auto",
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        self.hanging, self.windows = hanging, windows
        self.size = 1 + len(BLOCKS) * int(windows.moves.sum()) + 2  # candidates at a time
        per_env = [*FIELDS.values(), *_SERVO_FIELDS]
        envs = self.size * len(windows.all)
        self._sim = make_sim(hanging.spec, envs, backend, device, threads, per_env=per_env)

    def of_beginnings(self) -> "LogReplay":
        brief = copy.copy(self)
        brief.windows = self.windows.beginnings()
        return brief

    def __call__(self, candidates: np.ndarray) -> np.ndarray:
        """(candidates, windows, compared steps, joints): what the encoders would read.

        An encoder reads the position plus its offset, and its servo goes by that reading.
        """
        hanging, windows, sim, wanted = self.hanging, self.windows, self._sim, len(candidates)
        candidates = candidates[np.arange(self.size) % wanted]
        offsets = by_key(candidates)["encoder_offset"][:, None]
        self._start(candidates, offsets)

        delays, which = np.unique(candidates[:, DELAY], return_inverse=True)
        rest = hanging.robot.targets
        targets = self._controls(np.array([windows.targets(delay) for delay in delays]), rest)
        loads = by_key(candidates)["load"][:, None]
        shifts = self._controls(offsets - loads / hanging.kp, np.zeros_like(rest))
        chosen, places = (torch.tensor(x, device=sim.device) for x in (which, hanging.places))
        path = targets.new_empty(windows.compared, len(places), sim.num_envs)
        for step, target in enumerate(targets.unbind(2), -windows.settling):
            sim.step((target.index_select(0, chosen) - shifts).flatten(0, 1))
            if step >= 0:
                path[step] = sim.qpos.T.index_select(0, places)
        path.nan_to_num_(1e3).clamp_(-1e3, 1e3)  # a candidate that diverges is only a bad one
        readings = path.movedim(2, 0).unflatten(0, (self.size, -1))[:wanted].contiguous()
        return readings.cpu().numpy() + offsets[:wanted, None].astype(np.float32)

    def _controls(self, own: np.ndarray, others: np.ndarray) -> torch.Tensor:
        """A column for every actuator, from one for each joint that can be fitted."""
        controls = np.tile(others, (*own.shape[:-1], 1))
        controls[..., self.hanging.servos] = own
        return torch.tensor(controls, dtype=torch.float32, device=self._sim.device)

    def _start(self, candidates: np.ndarray, offsets: np.ndarray) -> None:
        hanging, model, windows = self.hanging, self.hanging.model, self.windows.all

        def for_all(values: np.ndarray) -> np.ndarray:
            return np.tile(values, (self.size, len(windows), *[1] * values.ndim))

        fields = {name: for_all(getattr(model, name)) for name in self._sim.per_env}
        for key, name in FIELDS.items():
            fields[name][..., hanging.dofs] = by_key(candidates)[key][:, None]
        for name in _SERVO_FIELDS:
            fields[name][:, :, hanging.servos] *= candidates[:, GAIN, None, None, None]
        self._sim.set_params(**{name: np.concatenate(x) for name, x in fields.items()})
        qpos, qvel = for_all(hanging.qpos), for_all(np.zeros(model.nv))
        qpos[..., hanging.places] = np.array([window.qpos for window in windows]) - offsets
        qvel[..., hanging.dofs] = [window.qvel for window in windows]
        self._sim.reset(np.concatenate(qpos), np.concatenate(qvel))
