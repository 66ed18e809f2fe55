"""The built-in robots: the left half in NAME.xml, and the settings in conf/robots/NAME.yaml."""

import copy
from importlib import resources
from pathlib import Path
from xml.etree import ElementTree

import mujoco

_RIGHT = {"FL_": "FR_", "RL_": "RR_", "LF_": "RF_", "LH_": "RH_", "left_": "right_"}

# The entries of each attribute that change sign under y -> -y.
_MIRRORED = {"pos": (1,), "quat": (1, 3), "fromto": (1, 4), "fullinertia": (3, 5)}


def builtin_names() -> list[str]:
    return sorted(path.stem for path in Path(__file__).parent.glob("*.xml"))


def builtin_settings(name: str) -> Path:
    return Path(str(resources.files("gpusim.conf"))) / "robots" / f"{name}.yaml"


def builtin_spec(name: str) -> mujoco.MjSpec:
    root = ElementTree.parse(Path(__file__).with_name(f"{name}.xml")).getroot()
    for parent in [body for body in root.iter("body") if not _is_left(body)]:
        for limb in filter(_is_left, parent.findall("body")):
            parent.insert(list(parent).index(limb) + 1, _mirrored(limb))
    return mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))


def _is_left(body: ElementTree.Element) -> bool:
    return body.attrib["name"].startswith(tuple(_RIGHT))


def _mirrored(limb: ElementTree.Element) -> ElementTree.Element:
    twin = copy.deepcopy(limb)
    for element in twin.iter():
        values = element.attrib
        for left, right in _RIGHT.items():
            if values.get("name", "").startswith(left):
                values["name"] = right + values["name"].removeprefix(left)
        for key in _MIRRORED.keys() & values.keys():
            numbers = enumerate(map(float, values[key].split()))
            values[key] = " ".join(str(-x if i in _MIRRORED[key] else x) for i, x in numbers)
        # Both sides keep the same axes, as the makers have it, so roll and yaw ranges flip.
        if "range" in values and values.get("axis", "0 1 0") != "0 1 0":
            low, high = map(float, values["range"].split())
            values["range"] = f"{-high} {-low}"
    return twin
