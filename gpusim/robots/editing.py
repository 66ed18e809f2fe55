"""Edits that MjSpec has no single call for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from gpusim.robots.geometry import Frame, compose, inverse

SURFACE = ("condim", "friction", "solref", "solimp", "margin", "gap", "priority", "adhesion")

_CONTENTS = ("body", "joint", "geom", "site", "camera", "light", "frame")
_REFERRERS = ("pairs", "excludes", "equalities", "tendons", "actuators")


@contextmanager
def mujoco_warnings(handler: Callable[[str], None]) -> Iterator[None]:
    previous = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(handler)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(previous)


def delete_geom(spec: mujoco.MjSpec, geom: mujoco.MjsGeom) -> None:
    for pair in spec.pairs:
        if geom.name in (pair.geomname1, pair.geomname2):
            spec.delete(pair)
    spec.delete(geom)


def set_pose(element: Any, pos: ArrayLike = (0, 0, 0), quat: ArrayLike = (1, 0, 0, 0)) -> None:
    """This overrides a `fromto` or an `euler`, which may come from the file's <default>."""
    element.pos, element.quat = pos, quat
    element.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    if hasattr(element, "fromto"):
        element.fromto[0] = np.nan


def move_last(spec: mujoco.MjSpec, body: mujoco.MjsBody, compiled: Any) -> None:
    """MjSpec can't reorder bodies, so a copy at the end takes over this one's names."""
    counts = {kind: len(getattr(spec, kind)) for kind in _REFERRERS}
    spec.copy_during_attach = True
    twin = spec.worldbody.add_frame().attach_body(body, "~", "")
    spec.copy_during_attach = False
    set_pose(twin, compiled.pos, compiled.quat)
    for kind, count in counts.items():
        for element in getattr(spec, kind)[count:]:
            spec.delete(element)
    for tree, rename in ((body, lambda name: f"~~{name}"), (twin, lambda name: name[1:])):
        for element in (tree, *(found for kind in _CONTENTS for found in tree.find_all(kind))):
            if element.name:
                element.name = rename(element.name)
    spec.delete(body)


def move_frame(spec: mujoco.MjSpec, compiled: Any, frame: Frame) -> None:
    """Put a free body's own frame at `frame`, given in its old one. Nothing physical moves."""
    body, back = spec.body(compiled.name), inverse(frame)
    parts = (body.geoms, body.sites, body.cameras, body.lights, body.bodies, body.frames)
    contents = [element for part in parts for element in part if element.frame is None]
    holder = body.add_frame(pos=back[0], quat=back[1])
    for element in contents:
        element.set_frame(holder)
    if body.explicitinertial and body.mass:
        body.ipos, body.iquat = compose(back, (compiled.ipos, compiled.iquat))
        body.inertia = compiled.inertia * body.mass / compiled.mass[0]  # before any settotalmass
        body.fullinertia[0], body.ialt.type = np.nan, mujoco.mjtOrientation.mjORIENTATION_QUAT
    for equality in spec.equalities:
        holders = {
            mujoco.mjtEq.mjEQ_CONNECT: equality.name1,
            mujoco.mjtEq.mjEQ_WELD: equality.name2,
        }
        if holders.get(equality.type) == body.name:  # its anchor is in this body's frame
            equality.data[:3] = compose(back, (equality.data[:3], frame[1]))[0]
    body.set_frame(spec.worldbody.add_frame())
    set_pose(body, *compose((compiled.pos, compiled.quat), frame))
