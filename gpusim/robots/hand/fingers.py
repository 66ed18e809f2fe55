"""Finding a hand's fingers and palm, and which way the palm faces."""

from collections import Counter
from dataclasses import dataclass

import mujoco
import numpy as np

from gpusim.config.robot import RobotSpec
from gpusim.errors import GpusimError
from gpusim.robots.geometry import Pose, at_pose, chain, lowest, solid_geoms
from gpusim.robots.names import listing, match
from gpusim.robots.pose import mimics, neutral_pose, with_mimics

_WRIST = 3  # joints; with more before the fingers, the robot is an arm
_ALIGNED = 0.85  # a cosine: a direction this close to one of the palm's axes is that axis


@dataclass(frozen=True)
class Hand:
    palm: int
    fingers: dict[int, list[int]]  # by each finger's last link, its joints beyond the palm

    def knuckles(self, data: mujoco.MjData) -> np.ndarray:
        """Of each finger's first joint of its own: some share one that cups the palm."""
        uses = Counter(joint for joints in self.fingers.values() for joint in joints)
        return data.xanchor[[min(joints, key=uses.__getitem__) for joints in self.fingers.values()]]

    def tips(self, model: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
        """(fingers, 3): where the shapes of each last link end, seen from its joint."""
        tips = []
        for body, joints in self.fingers.items():
            geoms, joint = _shapes(model, body), data.xanchor[joints[-1]]
            centres = data.geom_xpos[geoms] - joint
            along = unit(centres[np.linalg.norm(centres, axis=1).argmax()])
            tips.append(joint - along * (lowest(model, data, geoms, -along) + joint @ along))
        return np.array(tips)


def is_hand(model: mujoco.MjModel, root: int) -> bool:
    """It has three fingers or more, more motors than a gripper, and no arm."""
    chains = [set(chain(model, body)) for body in _last_links(model, root)]
    if len(chains) < 3:
        return False
    wrist = len(set.intersection(*chains))
    motors = model.nu or len(set.union(*chains) - set(mimics(model)))
    return wrist <= _WRIST and motors - wrist >= 4


def find_hand(model: mujoco.MjModel, root: int, settings: RobotSpec) -> Hand:
    names = [model.body(b).name if own == root else "" for b, own in enumerate(model.body_rootid)]
    ends = _last_links(model, root)
    if settings.fingers:
        ends = match("body in fingers", settings.fingers, names)
    if settings.palm:
        palm = match("body in palm", [settings.palm], names)[0]
        ends = ends if settings.fingers else [e for e in ends if palm in _ancestors(model, e)]
    else:
        palm = max(set.intersection(*(set(_ancestors(model, end)) for end in ends or [root])))
    wrist = chain(model, palm)
    fingers = {end: [j for j in chain(model, end) if j not in wrist] for end in ends}
    if len(fingers) < 2 or not all(fingers.values()):
        raise GpusimError(
            "found no palm with two or more fingers that have joints and collision shapes. Name"
            " their last links in `fingers`, and the body that they start from in `palm`."
        )
    if bare := [names[end] for end in ends if not len(_shapes(model, end))]:
        raise GpusimError(f"`fingers` names {listing(bare)}, with no collision shape.")
    return Hand(palm, fingers)


def open_pose(model: mujoco.MjModel) -> Pose:
    return with_mimics(model, neutral_pose(model, within=np.inf))


def closing(model: mujoco.MjModel, hand: Hand, share: float) -> Pose:
    """That share of the way from open to mid-range. Fingers bend much further in than out."""
    pose = open_pose(model)
    for joint in map(model.joint, {j for joints in hand.fingers.values() for j in joints}):
        if joint.name in pose and joint.limited[0]:
            pose[joint.name] += share * float(joint.range.mean() - pose[joint.name])
    return with_mimics(model, pose)


def facing(model: mujoco.MjModel, hand: Hand) -> tuple[np.ndarray, np.ndarray | None]:
    """In the world: the way that the palm faces, and the way that the fingers point along it.

    Fingers that lie side by side curl towards the palm's side. Those of a claw oppose each other,
    so it faces the way that they point, and has no direction along it.
    """
    opened, bent, closed = (at_pose(model, closing(model, hand, share)) for share in (0, 0.1, 1))
    tips, axes = hand.tips(model, opened), opened.xmat[hand.palm].reshape(3, 3).T
    curl = unit(hand.tips(model, bent) - tips).mean(axis=0)
    along = unit(tips - hand.knuckles(opened)).mean(axis=0)
    if np.linalg.norm(curl) < 0.5 or np.linalg.norm(along) < 0.4:
        return _snapped((hand.tips(model, closed) - hand.knuckles(closed)).mean(axis=0), axes), None
    up = _snapped(curl, axes)
    return up, _snapped(along - up * (along @ up), axes)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def _snapped(direction: np.ndarray, axes: np.ndarray) -> np.ndarray:
    cosines = axes @ unit(direction)
    best = np.abs(cosines).argmax()
    return axes[best] * np.sign(cosines[best]) if abs(cosines[best]) > _ALIGNED else unit(direction)


def _last_links(model: mujoco.MjModel, root: int) -> list[int]:
    """Those with a joint and a shape, which carry no other such link."""
    moving = np.flatnonzero((model.body_rootid == root) & (model.body_jntnum > 0)).tolist()
    links = [body for body in moving if len(_shapes(model, body))]
    carriers = {other for body in links for other in _ancestors(model, body)[:-1]}
    return [body for body in links if body not in carriers]


def _shapes(model: mujoco.MjModel, body: int) -> np.ndarray:
    return solid_geoms(model, np.flatnonzero(model.body_weldid == model.body_weldid[body]))


def _ancestors(model: mujoco.MjModel, body: int) -> list[int]:
    """From the root to the body itself."""
    return [*_ancestors(model, int(model.body_parentid[body])), body] if body else []
