"""Seeded random models that between them use every feature of the fused engine."""

from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco
import numpy as np

from gpusim.physics.forward import State

GEOM_TYPES = ("sphere", "capsule", "ellipsoid", "box", "cylinder", "mesh")
DISABLE_FLAGS = (
    *("constraint", "frictionloss", "limit", "contact", "spring", "damper", "gravity"),
    *("clampctrl", "warmstart", "filterparent", "actuation", "refsafe", "eulerdamp"),
    "equality",
)
# Bits of contype and conaffinity: everything meets the ground, and some types meet each other.
_GROUND, _MUTUAL = 1, 2
MUTUAL_TYPES = ("sphere", "capsule", "box")


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    """A child element, without the attributes that are None."""
    return SubElement(
        parent,
        tag,
        {k: " ".join(map(str, np.ravel(v))) for k, v in attributes.items() if v is not None},
    )


class _Builder:
    def __init__(self, seed: int, geom_types: tuple[str, ...]) -> None:
        self.rng = np.random.default_rng(seed)
        self.geom_types = geom_types
        self.root = Element("mujoco")
        self.bodies: list[str] = []
        self.ball_first = False  # MuJoCo's J_dot is off for a joint that follows a ball in its body
        self.scalar_joints: list[str] = []
        self.geoms: dict[str, tuple[str, str]] = {}  # name: type, body

    def maybe(self, chance: float, value: object) -> object:
        return value if self.rng.random() < chance else None

    def pick(self, *values: object):
        return values[self.rng.integers(len(values))]

    def solref(self) -> object:
        uniform = self.rng.uniform
        direct = -uniform([500, 20], [3000, 100])
        return self.pick(None, None, uniform([0.004, 0.6], [0.05, 1.4]), direct)

    def solimp(self) -> object:
        shape = self.rng.uniform([0.3, 0.8, 0.001, 0.2], [0.9, 0.97, 0.1, 0.8])
        return self.maybe(0.5, [*shape, self.pick(1, 2, 2, 3.5)])

    def options(self) -> None:
        option = _add(
            self.root,
            "option",
            timestep=self.pick(0.002, 0.004),
            integrator=self.pick("Euler", "implicitfast", "RK4"),
            cone=self.pick("pyramidal", "elliptic"),
            impratio=self.pick(1, 0.5, 10),
            gravity=self.maybe(0.3, [1, -2, -8]),
            actuatorgroupdisable=self.maybe(0.2, 1),
        )
        _add(option, "flag", **{flag: self.maybe(0.07, "disable") for flag in DISABLE_FLAGS})

    def meshes(self) -> None:
        asset = _add(self.root, "asset")
        turns = np.arange(7) * 2 * np.pi / 7 + self.rng.uniform(-0.3, 0.3, 7)
        prism = [[0.12 * np.cos(t), 0.09 * np.sin(t), z] for t in turns for z in (-0.04, 0.04)]
        _add(asset, "mesh", name="prism", vertex=prism)
        _add(asset, "mesh", name="rock", vertex=self.rng.normal(0, 0.07, (14, 3)))

    def geom(self, body: Element, kind: str, **placement: object) -> None:
        uniform, name = self.rng.uniform, f"geom{len(self.geoms)}"
        sizes = {"sphere": 1, "capsule": 2, "cylinder": 2}.get(kind, 3)
        bits = _GROUND | (_MUTUAL if kind in MUTUAL_TYPES else 0)
        _add(
            body,
            "geom",
            name=name,
            type=kind,
            size=None if kind == "mesh" else uniform(0.05, 0.15, sizes),
            mesh=self.pick("prism", "rock") if kind == "mesh" else None,
            contype=0 if kind == "plane" else bits,
            conaffinity=_GROUND if kind == "plane" else bits & _MUTUAL,
            condim=self.pick(1, 1, 3, 3, 4, 6),
            priority=self.maybe(0.2, self.pick(1, -1)),
            friction=uniform([0.3, 0.005, 0.001], [1.3, 0.05, 0.02]),
            margin=self.maybe(0.3, uniform(0, 0.02)),
            gap=self.maybe(0.2, uniform(0, 0.02)),
            solref=self.solref(),
            solimp=self.solimp(),
            **({"pos": uniform(-0.08, 0.08, 3), "quat": self.rng.normal(size=4)} | placement),
        )
        self.geoms[name] = kind, body.get("name", "world")

    def joint(self, body: Element, kind: str) -> None:
        uniform, name = self.rng.uniform, f"{body.get('name')}_{len(body)}"
        scalar = kind in ("hinge", "slide")
        reach = uniform(0.05, 0.4)
        limits = {"free": None, "ball": [0, reach]}.get(kind, [-reach / 2, reach])
        if scalar:
            self.scalar_joints.append(name)
        _add(
            body,
            "joint",
            name=name,
            type=kind,
            pos=None if kind == "free" else self.maybe(0.6, uniform(-0.1, 0.1, 3)),
            axis=self.rng.normal(size=3) if scalar else None,
            range=self.maybe(0.6, limits),
            margin=self.maybe(0.3, uniform(0, 0.15)),
            ref=self.maybe(0.3 * scalar, uniform(-0.2, 0.2)),
            springref=self.maybe(0.3 * scalar, uniform(-0.2, 0.2)),
            stiffness=self.maybe(0.3, uniform(1, 20)),
            damping=self.maybe(0.5, uniform(0.01, 1)),
            armature=self.maybe(0.6, uniform(0.001, 0.05)),
            frictionloss=self.maybe(0.3, uniform(0.05, 1)),
            solreflimit=self.solref(),
            solimplimit=self.solimp(),
            solreffriction=self.solref(),
            solimpfriction=self.solimp(),
            actuatorfrcrange=self.maybe(0.3 * scalar, [-1, 2]),
            actuatorgravcomp=self.maybe(0.3, "true"),
        )

    def body(self, parent: Element, joints: tuple[str, ...], pos: np.ndarray) -> Element:
        name = f"body{len(self.bodies)}"
        self.bodies.append(name)
        gravcomp = self.maybe(0.2, self.rng.uniform(0.2, 1.2))
        quat = self.maybe(0.7, self.rng.normal(size=4))
        body = _add(parent, "body", name=name, pos=pos, quat=quat, gravcomp=gravcomp)
        for kind in joints:
            self.joint(body, kind)
        self.ball_first |= joints == ("ball", "slide")
        _add(body, "site", name=name, pos=self.rng.normal(0, 0.05, 3), quat=self.rng.normal(size=4))
        for _ in range(self.pick(1, 1, 2)):
            self.geom(body, self.pick(*self.geom_types, *MUTUAL_TYPES))
        return body

    def tree(self, world: Element, size: int) -> None:
        uniform = self.rng.uniform
        base = self.pick(("free",), ("free",), ("free",), (), ("slide", "slide", "hinge"))
        base = base or (() if size > 1 else ("ball",))
        bodies = [self.body(world, base, uniform([-0.2, -0.2, 0.05], [0.2, 0.2, 0.25]))]
        several = [("hinge", "hinge"), ("slide", "hinge"), ("slide", "ball"), ("ball", "slide")]
        for k in range(size - 1):
            weld = [()] if k else []
            joints = self.pick(*[("hinge",)] * 4, ("slide",), ("ball",), self.pick(*several), *weld)
            bodies.append(self.body(self.pick(*bodies), joints, uniform(-0.2, 0.2, 3)))

    def contacts(self) -> None:
        uniform, contact = self.rng.uniform, _add(self.root, "contact")
        if len(self.bodies) > 1 and self.rng.random() < 0.4:
            first, second = self.rng.choice(self.bodies, 2, replace=False)
            _add(contact, "exclude", body1=first, body2=second)
        mutual = [name for name, (kind, _) in self.geoms.items() if kind in MUTUAL_TYPES]
        pairs = [("geom0", self.pick(*list(self.geoms)[1:]))]
        if len(mutual) > 1:
            pairs.append(tuple(self.rng.choice(mutual, 2, replace=False)))
        for first, second in pairs:
            if self.geoms[first][1] != self.geoms[second][1] and self.rng.random() < 0.4:
                _add(
                    contact,
                    "pair",
                    geom1=first,
                    geom2=second,
                    condim=self.pick(1, 3, 4, 6),
                    friction=uniform([0.3, 0.3, 0.01, 0.002, 0.002], [1.2, 1.2, 0.05, 0.02, 0.02]),
                    margin=self.maybe(0.5, uniform(0, 0.03)),
                    gap=self.maybe(0.3, 0.01),
                    solref=self.solref(),
                    solreffriction=self.maybe(0.5, [0.03, 1]),
                )

    def tendon(self, parent: Element) -> str:
        uniform, name = self.rng.uniform, f"tendon{len(parent)}"
        tendon = _add(
            parent,
            "fixed",
            name=name,
            range=self.maybe(0.5, uniform([-0.2, 0.02], [-0.02, 0.2])),
            margin=self.maybe(0.3, uniform(0, 0.15)),
            stiffness=self.maybe(0.5, uniform(1, 20)),
            springlength=self.pick(None, 0.1, [-0.05, 0.1]),
            damping=self.maybe(0.5, uniform(0.01, 1)),
            frictionloss=self.maybe(0.3, uniform(0.05, 1)),
            solreflimit=self.solref(),
            solimplimit=self.solimp(),
            solreffriction=self.solref(),
            solimpfriction=self.solimp(),
            actuatorfrcrange=self.maybe(0.4, [-0.5, 0.7]),
        )
        for joint in self.rng.permutation(self.scalar_joints)[: self.pick(1, 2, 3, 4)]:
            _add(tendon, "joint", joint=joint, coef=uniform(0.3, 1.5) * self.pick(1, -1))
        return name

    def equality(self, parent: Element, tendons: list[str]) -> None:
        uniform = self.rng.uniform
        names = {"joint": self.scalar_joints, "tendon": tendons}
        kind = self.pick("connect", "weld", *(kind for kind in names if names[kind]))
        first, second, *_ = *self.rng.permutation(names.get(kind, self.bodies)), None
        if kind in names:
            own = {f"{kind}1": first, f"{kind}2": self.maybe(0.8, second)}
            own["polycoef"] = uniform(-1, 1, 5) * [0.1, 1, 1, 1, 1]
        elif self.rng.random() < 0.3:
            own = {"site1": first, "site2": second}
        else:
            own = {
                "body1": first,
                "body2": self.maybe(0.8, second),
                "anchor": uniform(-0.2, 0.2, 3),
            }
        if kind == "weld":
            own["torquescale"] = self.maybe(0.5, uniform(0.1, 2))
        active = self.maybe(0.1, "false")
        _add(parent, kind, **own, active=active, solref=self.solref(), solimp=self.solimp())

    def actuator(self, parent: Element, target: str) -> None:
        uniform = self.rng.uniform
        shared = {
            "tendon"
            if "tendon" in target
            else self.pick("joint", "joint", "jointinparent"): target,
            "gear": self.maybe(0.5, uniform(-2, 2)),
            "ctrlrange": self.maybe(0.4, [-0.4, 0.6]),
            "forcerange": self.maybe(0.4, [-2, 1]),
            "group": self.pick(0, 0, 1),
        }
        kind = self.pick("motor", "position", "velocity", "general", "general", "general")
        own = {"position": {"kp": 10, "kv": 0.5}, "velocity": {"kv": 1}}.get(kind, {})
        if kind == "general":
            dyntype = self.pick(None, "integrator", "filter", "filterexact")
            own = {
                "gaintype": self.pick("fixed", "affine"),
                "biastype": self.pick("none", "affine"),
                "gainprm": uniform([1, -1, -0.3], [4, 1, 0.3]),
                "biasprm": uniform([-1, -5, -0.5], [1, 0, 0]),
                "dyntype": dyntype,
                "dynprm": uniform(0.01, 0.1),
                "actrange": dyntype and self.maybe(0.5, [-0.3, 0.2]),
                "actearly": dyntype and self.maybe(0.5, "true"),
            }
        _add(parent, kind, **shared, **own)


class _Sensors(_Builder):
    """Sensors of every kind that fits. They draw their own numbers, and change no physics."""

    def __init__(self, seed: int, built: _Builder) -> None:
        self.rng, self.built, self.root = np.random.default_rng([seed, 1]), built, built.root
        self.parent = _add(self.root, "sensor")

    def sensor(self, kind: str, **attributes: object) -> None:
        clips = kind not in ("ballquat", "framequat", "insidesite") and "axis" not in kind
        cutoff = self.maybe(0.1 * clips, self.rng.uniform(0.1, 2))
        _add(self.parent, kind, name=f"{kind}{len(self.parent)}", cutoff=cutoff, **attributes)

    def frame(self, role: str) -> dict[str, str]:
        kind = self.pick("body", "xbody", "geom", "site", "camera")
        name = self.pick(*(self.built.geoms if kind == "geom" else self.built.bodies))
        return {f"{role}type": kind, f"{role}name": name}

    def add(self) -> None:
        uniform, bodies = self.rng.uniform, self.built.bodies
        for body in list(self.root.iter("body")):
            _add(
                body,
                "camera",
                name=body.get("name"),
                pos=uniform(-1, 1, 3),
                euler=uniform(-1, 1, 3),
            )
            body.find("site").set("type", self.pick(*GEOM_TYPES[:-1]))
            body.find("site").set("size", " ".join(map(str, uniform(0.05, 0.2, 3))))
        for joint in self.root.find("worldbody").iter("joint"):
            own = {"ball": ["ballquat", "ballangvel"], "free": []}
            kinds = own.get(joint.get("type"), ["jointpos", "jointvel", "jointactuatorfrc"])
            for kind in kinds + [
                f"jointlimit{x}" for x in ("pos", "vel", "frc") if joint.get("range")
            ]:
                self.sensor(kind, joint=joint.get("name"))
        for tendon in self.root.find("tendon"):
            limits = [f"limit{x}" for x in ("pos", "vel", "frc") if tendon.get("range")]
            for kind in ("pos", "vel", "actuatorfrc", *limits):
                self.sensor(f"tendon{kind}", tendon=tendon.get("name"))
        for k, actuator in enumerate(self.root.find("actuator")):
            actuator.set("name", f"actuator{k}")
            self.sensor(f"actuator{self.pick('pos', 'vel', 'frc')}", actuator=f"actuator{k}")
        for kind in ("pos", "quat", "xaxis", "yaxis", "zaxis", "linvel", "angvel"):
            self.sensor(f"frame{kind}", **self.frame("obj"), **self.pick({}, self.frame("ref")))
        for kind in ("framelinacc", "frameangacc"):
            self.sensor(kind, **self.frame("obj"))
        for kind in ("com", "linvel", "angmom"):
            self.sensor(f"subtree{kind}", body=self.pick("world", *bodies))
        for kind in ("gyro", "velocimeter", "accelerometer", "magnetometer", "force", "torque"):
            self.sensor(kind, site=self.pick(*bodies))
        self.sensor("insidesite", site=self.pick(*bodies), **self.frame("obj"))
        for site in bodies:
            self.sensor("touch", site=site)
            data = self.pick(None, "dist dir origin point normal depth")
            self.sensor("rangefinder", site=site, data=data)
        for reduce in ("netforce", "netforce", "mindist", "maxforce"):
            self.contact(reduce)

    def contact(self, reduce: str) -> None:
        def side(number: int) -> dict[str, str]:
            bodies = ("world", *self.built.bodies)
            kind = self.pick("geom", "body", "subtree", None, *["site"] * (number == 1))
            names = {"geom": self.built.geoms, "site": self.built.bodies}.get(kind, bodies)
            return (
                {kind if kind == "site" else f"{kind}{number}": self.pick(*names)} if kind else {}
            )

        fields = ["force", "torque", "dist", "pos", "normal", "tangent"]
        fields = (
            ["found"] * self.pick(0, 1) + fields + ["linvel", "angvel"] * (reduce != "netforce")
        )
        count = 1 if reduce == "netforce" else self.pick(1, 3)
        self.sensor("contact", **side(1), **side(2), reduce=reduce, num=count, data=fields)


def random_model(
    seed: int, most_bodies: int = 6, geom_types: tuple[str, ...] = GEOM_TYPES, sensors: bool = False
) -> mujoco.MjModel:
    """One or two kinematic trees, lying in and around the ground."""
    b = _Builder(seed, geom_types)
    _add(b.root, "compiler", angle="radian")
    b.options()
    b.meshes()
    world = _add(b.root, "worldbody")
    b.geom(world, "plane", quat=b.maybe(0.3, [1, 0.1, -0.05, 0.3]))
    if b.rng.random() < 0.4:
        b.geom(world, b.pick(*MUTUAL_TYPES))
    b.tree(world, b.rng.integers(2, most_bodies + 1))
    if b.rng.random() < 0.4:
        b.tree(world, b.pick(1, 1, 2))
    b.contacts()
    actuators, tendon, equality = (_add(b.root, tag) for tag in ("actuator", "tendon", "equality"))
    tendons = [b.tendon(tendon) for _ in range(b.pick(0, 0, 1, 2) if b.scalar_joints else 0)]
    for target in (*b.scalar_joints, *tendons):
        for _ in range(b.pick(0, 1, 1, 2)):
            b.actuator(actuators, target)
    for _ in range(0 if b.ball_first else b.pick(0, 0, 1, 2)):
        b.equality(equality, tendons)
    if sensors:
        _Sensors(seed, b).add()
    model = mujoco.MjModel.from_xml_string(tostring(b.root, encoding="unicode"))
    model.opt.solmix = b.pick(*map(int, mujoco.mjtSolMix.__members__.values()))
    model.opt.fricmix = b.pick(*map(int, mujoco.mjtFricMix.__members__.values()))
    return model


def random_data(model: mujoco.MjModel, seed: int) -> mujoco.MjData:
    """A moving state near `qpos0`, with controls and with loads on some bodies."""
    rng, data = np.random.default_rng(seed), mujoco.MjData(model)
    mujoco.mj_integratePos(model, data.qpos, rng.normal(0, 0.3, model.nv), 1.0)
    for joint in range(model.njnt):  # shorter slides, to stay near the ground
        adr = model.jnt_qposadr[joint]
        count = {"mjJNT_FREE": 3, "mjJNT_SLIDE": 1}.get(mujoco.mjtJoint(model.jnt_type[joint]).name)
        slides = slice(adr, adr + (count or 0))
        data.qpos[slides] = 0.8 * model.qpos0[slides] + 0.2 * data.qpos[slides]
    data.qvel = rng.normal(0, 1, model.nv)
    data.act = rng.uniform(-0.3, 0.2, model.na)
    data.ctrl = rng.uniform(-1, 1, model.nu)
    data.xfrc_applied = rng.normal(0, 3, (model.nbody, 6)) * (rng.random((model.nbody, 1)) < 0.3)
    return data


def state_of(data: mujoco.MjData) -> State:
    return State(*(x.tolist() for x in (data.qpos, data.qvel, data.act, data.qacc_warmstart)))


def converged(model: mujoco.MjModel) -> mujoco.MjModel:
    """Set the solver to run until only rounding is left."""
    model.opt.iterations, model.opt.ls_iterations = 200, 100
    model.opt.tolerance, model.opt.ls_tolerance = 1e-18, 1e-4
    return model


def contact_forces(model: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
    """The net contact force on each moving body, according to MuJoCo."""
    totals, wrench = np.zeros((model.nbody, 3)), np.zeros(6)
    for i, contact in enumerate(data.contact):
        mujoco.mj_contactForce(model, data, i, wrench)
        force = wrench[:3] @ contact.frame.reshape(3, 3)
        first, second = model.geom_bodyid[contact.geom]
        totals[first] -= force
        totals[second] += force
    return totals * (model.body_treeid >= 0)[:, None]
