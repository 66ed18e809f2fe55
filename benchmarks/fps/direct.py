"""Each engine called the plain, fast way, with no adapter: what a backend is measured against."""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch
from torch import Tensor

from gpusim.backends.devices import resolve_device, resolve_threads, synchronize
from gpusim.errors import import_extra, unknown

Stepper = Callable[[Tensor, int], None]


def direct_stepper(
    backend: str,
    model: mujoco.MjModel,
    num_envs: int,
    device: str | torch.device,
    threads: int | None,
    qpos: np.ndarray,
) -> Stepper:
    """`step(ctrl, substeps)` for envs that start at `qpos`. It returns when the work is done."""
    start = np.broadcast_to(qpos, (num_envs, model.nq)).copy()
    if backend == "mujoco":
        return _mujoco(model, start, resolve_threads(threads))
    if backend == "mjwarp":
        return _mjwarp(model, start, resolve_device(device))
    if backend == "mjx":
        return _mjx(model, start, resolve_device(device))
    raise unknown("backend to call directly", backend, ["mujoco", "mjwarp", "mjx"])


def _mujoco(model: mujoco.MjModel, qpos: np.ndarray, threads: int) -> Stepper:
    batch = Batch(model, len(qpos), threads)
    batch.qpos = qpos

    def step(ctrl: Tensor, substeps: int) -> None:
        batch.ctrl = ctrl.cpu().numpy()
        batch.step(nstep=substeps)

    return step


def _mjwarp(model: mujoco.MjModel, qpos: np.ndarray, device: torch.device) -> Stepper:
    mjw = import_extra("mujoco_warp", "mjwarp", "backend=mjwarp")
    import warp as wp

    from gpusim.backends.mjwarp import buffer_sizes
    from gpusim.runtime.warp_start import start_warp

    start_warp()
    with wp.ScopedDevice(str(device)):
        # The backend's buffers, as MuJoCo Warp's own drop the contacts of a fallen robot.
        m, d = mjw.put_model(model), mjw.make_data(model, len(qpos), **buffer_sizes(model))
        m.opt.warn_overflow = False
        d.qpos.assign(qpos.astype(np.float32))
        with wp.ScopedCapture() as capture:
            mjw.step(m, d)
    engine = m, d, capture.graph  # kept together: the graph doesn't own the arrays that it reads

    def step(ctrl: Tensor, substeps: int) -> None:
        _, data, graph = engine
        wp.to_torch(data.ctrl).copy_(ctrl)
        for _ in range(substeps):
            wp.capture_launch(graph)
        synchronize(device)

    return step


def _mjx(model: mujoco.MjModel, qpos: np.ndarray, device: torch.device) -> Stepper:
    mjx = import_extra("mujoco.mjx", "mjx", "backend=mjx")
    import jax

    from gpusim.backends.jax_runtime import jax_device

    place = jax_device(device)
    m = mjx.put_model(model, device=place, impl="jax")
    one = mjx.make_data(model, device=place, impl="jax")
    data = jax.vmap(lambda row: one.replace(qpos=row))(jax.device_put(np.float32(qpos), place))

    def advance(d: Any, ctrl: jax.Array, substeps: int) -> Any:
        step_all = jax.vmap(mjx.step, in_axes=(None, 0))
        return jax.lax.fori_loop(0, substeps, lambda _, d: step_all(m, d), d.replace(ctrl=ctrl))

    compiled = jax.jit(advance, static_argnums=2)

    def step(ctrl: Tensor, substeps: int) -> None:
        nonlocal data
        controls = jax.dlpack.from_dlpack(ctrl.to(device, torch.float32).contiguous())
        data = jax.block_until_ready(compiled(data, controls, substeps))

    return step
