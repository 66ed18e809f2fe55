"""The sensors that the fused engine can't compute. It refuses one only when that is read."""

from itertools import compress

import mujoco

from gpusim.physics.collision.contact import HFIELD
from gpusim.physics.collision.pairs import candidate_pairs
from gpusim.physics.coverage import label
from gpusim.physics.model import Model
from gpusim.physics.rays import meshes, relief
from gpusim.physics.rays.bvh import MOST_ITEMS
from gpusim.physics.rays.shapes import SOLIDS
from gpusim.physics.sensors.contacts import directions
from gpusim.physics.sensors.forces import ForceSensors
from gpusim.physics.sensors.kinds import ModelSensor
from gpusim.physics.sensors.state import StateSensors, ranged_geoms
from gpusim.physics.tendons import path

_STRAIGHT = [int(getattr(mujoco.mjtWrap, f"mjWRAP_{x}")) for x in ("JOINT", "SITE", "PULLEY")]


def lacking(m: Model, sensor: ModelSensor) -> str | None:
    """What the sensor needs and the engine lacks, if anything."""
    kind, obj = sensor.kind, sensor.obj
    if kind == "rangefinder":
        return "a rangefinder on a camera" if obj.kind == "camera" else _too_large(m.mj)
    if not hasattr(ForceSensors if sensor.of_a_step else StateSensors, kind):
        return f"sensors of type {kind}"
    if kind == "insidesite" and m.sensor_intprm[sensor.id][0]:
        return "insidesite with `enclosed`"
    if obj.kind == "tendon" and any(m.wrap_type[k] not in _STRAIGHT for k in path(m, obj.id)):
        return "a tendon that wraps around a geom"
    for element in (obj, sensor.ref):
        if element.kind == "camera" and m.cam_mode[element.id]:
            return "a camera that isn't fixed to its body"
        zone = kind in ("touch", "contact") or (kind == "insidesite" and element is sensor.ref)
        if zone and element.kind == "site" and m.site_type[element.id] not in SOLIDS:
            return "a zone that is a mesh"
        if kind == "contact" and element.kind == "geom":
            for boxes in (own for own in m.box_fields.values() if element.id in own):
                return f"the contacts of one among {len(boxes)} fixed boxes; name their body"
    if kind == "contact" and (sensor.reduction != "netforce" or "found" in sensor.data):
        pairs = candidate_pairs(m)
        for pair in compress(pairs, directions(m, sensor, pairs)):
            own = m.geom_gap[pair.geom1] + m.geom_gap[pair.geom2]
            if own if pair.explicit is None else m.pair_gap[pair.explicit]:
                names = " and ".join(label(m.mj, "geom", g) for g in (pair.geom1, pair.geom2))
                return f"contacts within a `gap` ({names})"
    return None


def _too_large(mj: mujoco.MjModel) -> str | None:
    geoms = ranged_geoms(mj)
    if sum(mj.mesh_facenum[meshes.assets(mj, geoms)].tolist()) > MOST_ITEMS:
        return "rays against more than 16 million triangles"
    if not all(relief.fits(mj, geom) for geom in geoms if mj.geom_type[geom] == HFIELD):
        return "rays against a height field of more than 16 million samples"
    return None
