"""`make_sim`: from a model to a simulator on the right backend."""

import copy
import importlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import mujoco
import numpy as np
import torch

from gpusim.backends.actuator_models import ActuatorModel
from gpusim.backends.devices import require_memory, resolve_device, resolve_threads
from gpusim.backends.mujoco_log import no_log_file
from gpusim.backends.parameters import varying_elements
from gpusim.backends.simulator import REPORTED_FIELDS, Setup, Simulator
from gpusim.errors import GpusimError, import_extra, notice, require_count, unknown
from gpusim.physics.coverage import enum_name, label, unsupported

ModelSource: TypeAlias = mujoco.MjModel | mujoco.MjSpec | str | os.PathLike[str]

_CLASSES = {
    "fused": "fused.simulator.FusedSimulator",
    "mjwarp": "mjwarp.MjWarpSimulator",
    "mjx": "mjx.MjxSimulator",
    "mujoco": "c_mujoco.MujocoSimulator",
}
BACKENDS = ("auto", *_CLASSES)


def make_sim(
    model: ModelSource,
    num_envs: int,
    backend: str = "auto",
    device: str | torch.device = "auto",
    threads: int | None = None,
    *,
    per_env: Sequence[str] = (),
    report: Sequence[str] = (),
    contacts: bool = False,
    sensors: bool = False,
    nconmax: int | None = None,
    njmax: int | None = None,
    actuator_models: Sequence[ActuatorModel] = (),
) -> Simulator:
    """Simulate `num_envs` copies of `model` as it is given, options included.

    `per_env` names the model fields that `set_params` may change, in all bodies or in one, as in
    "geom_size:cube". `report` names the MjData fields to keep in `reported`. `contacts` adds
    `ground_force` and `peak_contact`, and `sensors` lets `sensor` read the model's. `nconmax` is an
    env's room for contacts on `fused` and `mjwarp`, and `njmax` that for rows on `mjwarp`.
    `actuator_models` is for the env, which makes them of `task.actuators`.
    """
    options = {k: v for k, v in {"nconmax": nconmax, "njmax": njmax}.items() if v is not None}
    for name, count in {"num_envs": num_envs, **options}.items():
        require_count(name, count)
    if backend not in BACKENDS:
        raise unknown("backend", backend, BACKENDS)
    per_env = [per_env] if isinstance(per_env, str) else list(per_env)
    if any(m.sets_limits for m in actuator_models):
        per_env.append("actuator_forcerange")
    report = sorted(_names("report field", report, REPORTED_FIELDS))
    place = resolve_device(device, backend)
    workers = resolve_threads(threads)
    compiled, spec = compile_model(model, per_env)
    varying = varying_elements(compiled, per_env)
    backend = choose_backend(compiled, backend, place, varying)
    if backend != "fused" and place.type == "meta":
        raise GpusimError(f"device=meta is for backend=fused, not {backend}. Use device=cpu.")
    if backend == "mujoco" and place.type != "cpu":
        raise GpusimError("backend=mujoco runs on the CPU only. Use device=cpu, or backend=mjwarp.")
    if report and backend not in ("fused", "mujoco"):
        raise GpusimError(
            f"backend={backend} can't report {', '.join(report)}. Use backend=fused or mujoco."
        )
    if contacts and backend == "mujoco" and spec is None:
        raise GpusimError(
            "backend=mujoco tracks contacts with sensors, which a compiled model can't be given."
            " Give make_sim an MjSpec or an XML file."
        )
    if backend != "fused" and "body_ipos" in varying:
        _require_movable_coms(compiled, varying["body_ipos"])
    _use_newton(compiled)
    if sensors:
        compiled.opt.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_SENSOR)

    asked = (varying, spec, options, report, contacts, actuator_models, bool(sensors))
    setup = Setup(compiled, int(num_envs), place, workers, *asked)
    simulator = _backend_class(backend)
    require_memory(setup.num_envs, simulator.bytes_per_env(setup), place)
    return simulator(setup)


def _names(kind: str, given: Sequence[str], valid: Sequence[str]) -> list[str]:
    names = [given] if isinstance(given, str) else list(dict.fromkeys(given))
    for name in names:
        if name not in valid:
            raise unknown(kind, name, valid)
    return names


def choose_backend(
    model: mujoco.MjModel,
    backend: str,
    device: torch.device,
    per_env: Mapping[str, list[int]] | None = None,
) -> str:
    if backend not in ("auto", "fused"):
        return backend
    missing = "; ".join(unsupported(model, per_env))
    if not missing:
        return "fused"
    other = "mjwarp" if device.type == "cuda" else "mujoco"
    if backend == "fused":
        raise GpusimError(f"the fused engine doesn't cover {missing}. Use backend={other}.")
    notice(f"using backend={other}, which is slower: the fused engine doesn't cover {missing}.")
    return other


def compile_model(
    source: ModelSource, per_env: Sequence[str] = ()
) -> tuple[mujoco.MjModel, mujoco.MjSpec | None]:
    """A private copy, so that neither side sees the other's later edits."""
    if isinstance(source, mujoco.MjModel):
        return copy.copy(source), None
    if not isinstance(source, mujoco.MjSpec | str | os.PathLike):
        raise GpusimError(f"model must be an MjModel, an MjSpec or a path, not {source!r}.")
    try:
        with no_log_file():
            loaded = source.copy() if isinstance(source, mujoco.MjSpec) else _read(Path(source))
            if isinstance(loaded, mujoco.MjModel):
                return loaded, None
            for body in loaded.bodies[1:]:
                if "body_ipos" in per_env or f"body_ipos:{body.name}" in per_env:
                    body.simple = False  # the same physics, without the diagonal mass matrix
            return loaded.compile(), loaded
    except (ValueError, OSError) as error:
        name = source.modelname if isinstance(source, mujoco.MjSpec) else os.fspath(source)
        raise GpusimError(f"can't load the model {name!r}: {str(error).strip()}") from error


def _read(path: Path) -> mujoco.MjModel | mujoco.MjSpec:
    if not path.is_file():
        raise ValueError("there is no such file")
    suffix = path.suffix.lower()
    if suffix == ".mjb":
        return mujoco.MjModel.from_binary_path(str(path))
    # MuJoCo picks a parser by extension. Under another name in the same folder, assets are found.
    alias = str(path.with_suffix(".xml" if suffix == ".mjcf" else suffix))
    if alias == str(path):
        return mujoco.MjSpec.from_file(alias)
    return mujoco.MjSpec.from_file(alias, include={alias: path.read_bytes()})


def _require_movable_coms(model: mujoco.MjModel, bodies: list[int]) -> None:
    simple = np.flatnonzero((model.body_simple > 0) & (model.body_dofnum > 0))
    for body in np.intersect1d(simple, bodies)[:1]:
        raise GpusimError(
            f"body_ipos can't vary: {label(model, 'body', body)} was compiled with a diagonal mass"
            ' matrix. Give it simple="false", or give make_sim an MjSpec or an XML file.'
        )


def _use_newton(model: mujoco.MjModel) -> None:
    if model.opt.solver != mujoco.mjtSolver.mjSOL_NEWTON:
        named = enum_name(mujoco.mjtSolver, model.opt.solver).upper()
        notice(f"the model names the {named} solver. Newton, which has the same optimum, is used.")
        model.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON


def _backend_class(backend: str) -> type[Simulator]:
    module, _, name = f"gpusim.backends.{_CLASSES[backend]}".rpartition(".")
    if backend in ("mjwarp", "mjx"):
        return getattr(import_extra(module, backend, f"backend={backend}"), name)
    return getattr(importlib.import_module(module), name)
