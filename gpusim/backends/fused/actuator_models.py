"""Actuator models inside the step's kernel: a run-time loop over each model's actuators."""

from collections.abc import Sequence

import numpy as np

from gpusim.backends.actuator_models import (
    MEMORY,
    SETTINGS,
    ActuatorModel,
    columns,
    joint_addresses,
)
from gpusim.codegen import Array, Scalar, Table, clamp
from gpusim.physics.model import Model
from gpusim.runtime import Layout


def actuate(
    m: Model, layout: Layout, models: Sequence[ActuatorModel]
) -> tuple[Model, list[Scalar]]:
    """The model with this substep's force ranges, and this substep's controls."""
    ctrl, limits = layout.load("ctrl"), list(m.actuator_forcerange)
    if not models:
        return m, ctrl
    for i in np.flatnonzero(m.actuator_ctrllimited).tolist() if m.enabled("CLAMPCTRL") else ():
        ctrl[i] = clamp(ctrl[i], *m.actuator_ctrlrange[i])
    signals = Array([[target, *pair, 0.0] for target, pair in zip(ctrl, limits, strict=True)])
    rows, parts = layout.array("qpos"), (columns(models, "settings"), columns(models, "memory"))
    starts = np.array([layout.rows[name].start for name in ("qpos", "qvel")])
    for model, given, kept in zip(models, *parts, strict=True):
        count = len(model.actuators)
        places = zip(
            model.actuators,
            (np.transpose(joint_addresses(m.mj, model.actuators)) + starts).tolist(),
            np.reshape(layout.rows[SETTINGS][given], (count, model.settings)).tolist(),
            np.reshape(layout.rows[MEMORY][kept], (count, model.memory)).tolist(),
            strict=True,
        )
        for i, *inputs in Table(list(places)):
            joint, settings, memory = ([rows.load(row) for row in each] for each in inputs)
            changed, remembered = model.on_scalars([*joint, *signals[i]], settings, memory)
            signals[i] = changed[2:]
            for row, value in zip(inputs[2], remembered, strict=True):
                rows.store(row, value)

    exerting = {i for model in models if model.sets_torque for i in model.actuators}
    for i in sorted({i for model in models for i in model.actuators}):
        ctrl[i], low, high, torque = signals[i]
        limits[i] = [clamp(torque, low, high)] * 2 if i in exerting else [low, high]
    return Model(m.mj, m.per_env | {"actuator_forcerange": limits}, m.nconmax, m.sensors), ctrl
