"""Randomisers for an object, or for any one body, by name. Their parameters are keys of
`task.randomize`. For several objects, list them in `task.events`."""

import numpy as np
import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.config import PositiveRange
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.errors import GpusimError, notice_once, unknown
from gpusim.physics.collision.pairs import candidate_pairs, material
from gpusim.physics.model import Model

_MASS = ("body_mass:{object}", "body_inertia:{object}")


def _body_and_geoms(env: Env, name: str) -> tuple[int, slice]:
    if name not in env.parts.body_names[1:]:
        raise unknown("body", name, filter(None, env.parts.body_names[1:]))
    body = env.sim.model.body(name)
    if not body.geomnum[0]:
        raise GpusimError(f"body {name!r} has no geom. Name the body that has the object's shape.")
    return body.id, slice(int(body.geomadr[0]), int(body.geomadr[0] + body.geomnum[0]))


def size_scale(env: Env, object: str = "object") -> Tensor:
    """(envs, 1): how much larger than in the model an object is."""
    geom = _body_and_geoms(env, object)[1].start
    if "geom_size" not in env.sim.params:
        return torch.ones_like(env.state.qpos[:, :1])
    sizes = env.sim.params["geom_size"][:, geom, :1].float()
    return sizes / float(env.sim.model.geom_size[geom, 0])


def _draw(env: Env, bounds: PositiveRange) -> Tensor:
    """(envs, 1). At start-up it is drawn once, and keeps its place in a range that changes."""
    share, drawn = env.memory.zeros("share", 1), env.memory.zeros("drawn", dtype=torch.bool)
    if getattr(env.runner.running, "when", None) != "startup":
        drawn.fill_(False)
    assign(share, env.memory.uniform(1, 0.0, 1.0), ~drawn)
    drawn.fill_(True)
    return bounds[0] + (bounds[1] - bounds[0]) * share


def _copies(env: Env, *names: str) -> dict[str, Tensor]:
    return {name: env.sim.params[name].clone() for name in names}


@term(
    "randomizer",
    when="startup",
    symmetric=True,
    per_env=["geom_size:{object}", "geom_pos:{object}", "body_ipos:{object}", *_MASS],
)
def object_size(env: Env, mask: Tensor, object_size: PositiveRange, object: str = "object") -> None:
    """Scales a body's geoms about its origin by one factor, once per env. It keeps its density."""
    model, (body, geoms) = env.sim.model, _body_and_geoms(env, object)
    if body in model.body_parentid:
        raise GpusimError(f"object_size scales one body, and {object!r} has others attached.")
    scale = _draw(env, object_size)
    growth = scale / size_scale(env, object)
    values = _copies(env, "geom_size", "geom_pos", "body_ipos", "body_mass", "body_inertia")
    for name in ("geom_size", "geom_pos"):
        values[name][:, geoms] = env.constant(getattr(model, name)[geoms]) * scale[..., None]
    values["body_ipos"][:, body] = env.constant(model.body_ipos[body]) * scale
    values["body_mass"][:, body] *= growth[:, 0] ** 3
    values["body_inertia"][:, body] *= growth**5
    env.sim.set_params(mask, **values)


@term("randomizer", when="startup", symmetric=True, per_env=_MASS)
def object_mass(env: Env, mask: Tensor, object_mass: PositiveRange, object: str = "object") -> None:
    """A factor on a body's density, once per env."""
    model, (body, _) = env.sim.model, _body_and_geoms(env, object)
    factor, scale = _draw(env, object_mass), size_scale(env, object)
    values = _copies(env, "body_mass", "body_inertia")
    values["body_mass"][:, body] = float(model.body_mass[body]) * (factor * scale**3)[:, 0]
    values["body_inertia"][:, body] = env.constant(model.body_inertia[body]) * factor * scale**5
    env.sim.set_params(mask, **values)


@term("randomizer", symmetric=True, per_env=["geom_friction:{object}"])
def object_friction(
    env: Env, mask: Tensor, object_friction: PositiveRange, object: str = "object"
) -> None:
    """The sliding friction of a body's geoms, and of each <pair> that has one of them."""
    model, params, (_, geoms) = env.sim.model, env.sim.params, _body_and_geoms(env, object)
    if isinstance(object_friction[0], float):  # in its trial
        env.shared(_tell_if_outweighed, object, object_friction[0])
    drawn = env.memory.uniform(1, *object_friction).to(params["geom_friction"].dtype)
    assign(params["geom_friction"][:, geoms, 0], drawn, mask)
    own = np.isin([model.pair_geom1, model.pair_geom2], np.arange(model.ngeom)[geoms]).any(0)
    for pair in np.flatnonzero(own).tolist():
        assign(params["pair_friction"][:, pair, :2], drawn, mask)


def _tell_if_outweighed(env: Env, object: str, least: float) -> None:
    model, (body, geoms) = env.sim.model, _body_and_geoms(env, object)
    friction = model.geom_friction.copy()
    friction[geoms, 0] = least
    m = Model(model, {"geom_friction": friction})
    for pair in candidate_pairs(m):
        mine = body in (m.geom_bodyid[pair.geom1], m.geom_bodyid[pair.geom2])
        if not mine or pair.explicit is not None:
            continue
        if (mixed := material(m, pair).friction) and mixed[0] > 1.001 * least:
            notice_once(
                f"object_friction goes down to {least:g}, but some contacts of {object!r} keep"
                f" {mixed[0]:.3g}, from the other geom. Give its geoms a higher `priority`, as"
                " setting an object's `friction` does."
            )
            return
