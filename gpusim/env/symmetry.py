"""A task's mirror map, put together from the rules of its terms."""

from collections.abc import Callable, Mapping

import numpy as np
from torch import Tensor

from gpusim.env.core import EnvCore
from gpusim.env.kinds.actions import Actuators
from gpusim.env.kinds.observations import Observer
from gpusim.env.mirror import MirrorMap, Reflection, Symmetry
from gpusim.env.terms.runner import TermRunner
from gpusim.env.terms.tables import Term, Terms
from gpusim.errors import GpusimError, unknown
from gpusim.robots.names import match
from gpusim.robots.symmetry import asymmetry, with_motors_alike

_EMPTY = Reflection([], [])


def mirror_map(
    env: EnvCore,
    terms: Terms,
    runner: TermRunner,
    commands: Mapping[str, Tensor],
    actuators: Actuators,
    observer: Observer,
) -> MirrorMap:
    if env.frame_stacks:
        raise GpusimError("images can't be mirrored.")
    symmetry = Symmetry(env.robot)

    def by_rule(term: Term, size: int) -> Reflection:
        if not term.declared.mirror:
            raise GpusimError(
                f"the function of {term.key} has no mirror rule. Give it one with"
                " @gpusim.term(..., mirror=RULE), or with gpusim.env.mirror.mirrored."
            )
        found = term.declared.mirror(symmetry, **runner.given(term))
        if len(found.order) != size:
            raise GpusimError(
                f"{term.key} has {size} columns, and its mirror rule gives {len(found.order)}."
            )
        return found

    def of_command(name: str) -> Reflection:
        if name not in commands:
            raise unknown("command", name, commands)
        return by_rule(terms.commands[name], commands[name].shape[1])

    symmetry.command = of_command
    symmetry.actions = _actions(env, actuators, symmetry, by_rule)
    observations = {}
    for name, group in observer.groups.items():
        frame = sum((by_rule(term, group.sizes[key]) for key, term in group.terms.items()), _EMPTY)
        observations[name] = sum([frame] * group.history, _EMPTY)
    robot, joints = env.robot, symmetry.joints
    reason = (
        asymmetry(with_motors_alike(robot, joints.order), robot.qpos, joints.order, joints.signs)
        or _one_sided_term(env, terms, symmetry)
        or _unknown_event(terms)
    )
    return MirrorMap(symmetry.actions, observations, reason)


def _actions(
    env: EnvCore,
    actuators: Actuators,
    symmetry: Symmetry,
    by_rule: Callable[[Term, int], Reflection],
) -> Reflection:
    """A joint's action turns into its twin's, which may be in another group."""
    order, signs = list(range(env.num_actions)), [1.0] * env.num_actions
    driven = {}  # by joint: its column, its term and its scale
    for group in actuators.groups:
        columns = group.columns
        if description := actuators.describe(group):
            for i, joint in enumerate(group.actuators):
                driven[joint] = columns.start + i, group.term, description.scale[i]
        else:
            own = by_rule(group.term, columns.stop - columns.start)
            order[columns], signs[columns] = [columns.start + i for i in own.order], own.signs
    names = env.parts.joint_names
    for joint, (column, term, scale) in driven.items():
        twin = symmetry.joints.order[joint]
        order[column], other, other_scale = driven.get(twin, (0, None, 0.0))
        if not other or other.function is not term.function or abs(other_scale / scale - 1) > 0.1:
            raise GpusimError(
                f"the actions of {names[joint]!r} and {names[twin]!r} aren't mirror images."
            )
        signs[column] = symmetry.joints.signs[joint]
    return Reflection(order, signs)


def _one_sided_term(env: EnvCore, terms: Terms, symmetry: Symmetry) -> str | None:
    """Alone, that is: terms with the same function and weight count as one."""
    chosen: dict[tuple[str, object, str], tuple[Term, set[int]]] = {}
    for term in (*terms.rewards.values(), *terms.terminations.values()):
        for kind, names in (("joints", env.parts.joint_names), ("bodies", env.parts.body_names)):
            if term.declared.kinds and isinstance(patterns := term.params.get(kind), list):
                key = kind, term.function, str(getattr(term, "weight", None))
                chosen.setdefault(key, (term, set()))[1].update(match(kind, patterns, names))
    for (kind, *_), (term, ids) in chosen.items():
        if not _is_closed(symmetry, kind == "joints", sorted(ids)):
            return f"{term.key}.{kind} differ between left and right."
    return None


def _is_closed(symmetry: Symmetry, joints: bool, ids: list[int]) -> bool:
    if joints:
        return set(np.take(symmetry.joints.order, ids)) == set(ids)
    try:
        return bool(symmetry.bodies(ids))
    except GpusimError:
        return False


def _unknown_event(terms: Terms) -> str | None:
    """A reset event only chooses where episodes start, so it can't favour a side."""
    for term in terms.events:
        if not (term.symmetric or term.when == "reset"):
            return f"{term.key} may favour one side. If it doesn't, give it symmetric: true."
    return None
