"""A robot's settings, wherever they are stored, and the manifest in a run's `robot.mjz`."""

from typing import Any

Values = dict[str, Any]

# The first release stored every key that it had, and no version.
_FIRST_KEYS = ("base", "joints", "feet", "pose", "min_height", "mesh_scale", "packages", "exact")
# It measured in the root link's frame, and knew no wheels or visual meshes.
_FIRST_RULES = {"up": "z", "forward": "x", "origin": [0, 0, 0], "wheels": [], "visuals": False}

_SERVO_KEYS = ("joints", "pose", "kp", "kd", "effort", "armature", "action_scale")
_GAIT_KEYS = ("feet", "wheels", "fall_bodies", "max_tilt", "min_height", "up", "forward", "origin")
_FOUND_KEYS = {
    "file": ("base",),
    "arm": ("base", "objects", "floating", *_SERVO_KEYS),
    "walking": ("base", "objects", *_SERVO_KEYS, *_GAIT_KEYS),
}


def upgrade_robot(settings: Values) -> Values:
    """The robot of a run's config, without its `version`. It keeps its frame and its actions."""
    upgraded = {key: value for key, value in settings.items() if key != "version"}
    is_complete = all(settings.get(key) is not None for key in _FIRST_KEYS)
    if settings.get("version") == 1 or (is_complete and "visuals" not in settings):
        upgraded |= {key: rule for key, rule in _FIRST_RULES.items() if settings.get(key) is None}
    return upgraded


def upgrade_robot_yaml(values: Values) -> Values:
    """Of version 1's keys only `min_height` depends on the frame, and `check` always wrote it.

    Version 3 only adds keys, for what `fit` measures.
    """
    if values.get("version") == 1 and values.get("min_height") is not None:
        return upgrade_robot(values)
    return {key: value for key, value in values.items() if key != "version"}


def upgrade_manifest(values: Values) -> Values:
    """Version 1 mixed the settings with what import found, and repeated some of that as ids."""
    if values["version"] > 1:
        return {key: value for key, value in values.items() if key != "version"}
    settings = upgrade_robot(values["config"])
    found = {key: settings[key] for key in _FOUND_KEYS[values["purpose"]]}
    kept = {key: values[key] for key in ("purpose", "qpos", "tip")}
    return kept | {"settings": settings, "properties": found}
