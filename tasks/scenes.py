"""From a task's settings to the scene that it simulates."""

from dataclasses import replace
from functools import cache

import mujoco

from gpusim.config.robot import RobotSpec
from gpusim.config.task import TaskSpec
from gpusim.env.kinds.actions import claim_actuators, move_limits_to_actuators
from gpusim.env.scene import Scene
from gpusim.env.terms.tables import Terms
from gpusim.errors import GpusimError, notice
from gpusim.robots.drop import stands
from gpusim.robots.gripper.prepare import fit_to_gripper, prepare_gripper
from gpusim.robots.hand.hold import OBJECT, fit_object
from gpusim.robots.load import load_file, load_hand, load_robot
from gpusim.robots.objects import add_objects
from gpusim.robots.prepare.servos import set_drive
from gpusim.robots.robot import GROUND, Robot
from gpusim.robots.sensors import add_sensors
from gpusim.tasks.common.fitted_motors import with_fitted_motors
from gpusim.tasks.locomotion.gait import FootReadings, Gait
from gpusim.tasks.locomotion.terrain_curriculum import Progress
from gpusim.tasks.specs import task_terms
from gpusim.tasks.standard import classic
from gpusim.terrain import make_terrain

_CONTROL_PERIOD = 0.02  # s, unless the task gives `substeps`


def build_scene(config: TaskSpec) -> Scene:
    return scene_and_terms(config)[0]


def scene_and_terms(config: TaskSpec) -> tuple[Scene, Terms]:
    robot = _load(config)
    terms = task_terms(with_fitted_motors(config, robot))
    return _scene(config, terms, robot), terms


def _scene(config: TaskSpec, terms: Terms, robot: Robot) -> Scene:
    objects = {name: given for name, given in config.objects.items() if given}
    if config.kind == "hand":
        objects[OBJECT] = fit_object(robot, objects.get(OBJECT))
    if robot.gripper:
        objects = {name: fit_to_gripper(robot, name, given) for name, given in objects.items()}
    floor = _floor(robot.model)
    spec = robot.spec.copy()
    spec.option.timestep = config.timestep or spec.option.timestep
    spec.option.iterations = config.iterations or spec.option.iterations
    _set_drives(spec, robot, config, terms)
    move_limits_to_actuators(spec, robot)
    scene = Scene(
        robot=robot,
        spec=spec,
        qpos=add_objects(spec, robot, objects, floor),
        substeps=config.substeps or max(1, round(_CONTROL_PERIOD / spec.option.timestep)),
        floor=floor,
        terrain=make_terrain(config.terrain) if config.terrain else None,
        start_level=config.start_level,
        per_env=_per_env_fields(config, terms, robot.model),
    )
    if scene.terrain:
        if not robot.floating:
            raise GpusimError("task.terrain needs a robot with a free base. Set it to null.")
        scene.terrain.replace_ground(spec, GROUND)
        if any(event.built_in and "geom_friction" in event.per_env for event in terms.events):
            scene = replace(scene, yielding_geoms=_yield_friction(spec, len(scene.terrain.boxes)))
    add_sensors(spec, config.sensors)
    if config.kind in ("cartpole", "pendulum") and not config.physics:
        return replace(scene, kinematics=False)
    if config.kind == "legged":
        graded = {"progress": Progress} if scene.terrain and "velocity" in terms.commands else {}
        return replace(scene, readings=FootReadings, sensors={"gait": Gait, **graded})
    return scene


def _per_env_fields(config: TaskSpec, terms: Terms, model: mujoco.MjModel) -> list[str]:
    names = [*terms.per_env(), *config.per_env]
    pairs = ["pair_friction"] if model.npair and any("geom_friction" in x for x in names) else []
    return list(dict.fromkeys(names + pairs))


def _yield_friction(spec: mujoco.MjSpec, boxes: int) -> tuple[int, int]:
    """A draw of friction then needn't be written to thousands of boxes: the robot's prevails."""
    own, least = spec.worldbody.geoms, min(geom.priority for geom in spec.geoms)
    if spec.option.fricmix != mujoco.mjtFricMix.mjFRICMIX_MAX or spec.geom(GROUND).priority > least:
        return 0, 0
    for box in own[len(own) - boxes :]:
        box.friction[0] = 0.0
    return len(own) - boxes, len(own)


def _load(config: TaskSpec) -> Robot:
    if config.kind in classic.MODELS:  # a run mustn't store the path of an installed file
        model = RobotSpec(source=str(classic.MODELS[config.kind]))
        return replace(load_file(model), settings=config.robot)
    legged = config.kind == "legged"
    if config.kind in ("legged", "gripper", "hand") and config.own_actuators:
        raise GpusimError(
            f"task.own_actuators is for kind: generic. A {config.kind} task needs servos."
        )
    walking = None if config.kind == "tracking" else legged  # None goes by its legs
    if config.own_actuators:
        robot = load_file(config.robot)
    else:
        robot = (
            load_hand(config.robot) if config.kind == "hand" else load_robot(config.robot, walking)
        )
    if config.kind == "gripper":
        robot = prepare_gripper(robot)
    _list_once(robot.config.source, *robot.changes)
    if legged and config.robot.feet is None:  # a stored run has them, and has been told
        _warn_of_bad_fit(robot, config)
    return robot


def _warn_of_bad_fit(robot: Robot, config: TaskSpec) -> None:
    for_bipeds = {"velocity": "biped", "sim2real": "sim2real_biped", "getup": "getup_biped"}
    if len(robot.feet) == 2 and (better := for_bipeds.get(config.name)):
        notice(
            f"this robot has two feet, and task={config.name} is tuned for more. Try task={better}."
        )
    if robot.rolling == [True, True]:
        notice("a robot on two wheels can't go sideways, so that part of its command is zero.")
    can_fall = any(term is not None for term in config.terminations.values())
    if can_fall and (drop := stands(robot)).ends_episode:
        notice(f"episodes will end at once. {drop.verdict}")


@cache
def _list_once(source: str | None, *changes: str) -> None:
    if changes:
        notice("\n  - ".join([f"changes to {source}:", *changes]))


def _floor(model: mujoco.MjModel) -> float:
    planes = (model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE) & (model.geom_bodyid == 0)
    return float(model.geom_pos[planes, 2][0]) if planes.any() else 0.0


def _set_drives(spec: mujoco.MjSpec, robot: Robot, config: TaskSpec, terms: Terms) -> None:
    for name, actuators in claim_actuators(robot, terms.actions).items():
        term = terms.actions[name]
        if config.own_actuators and (term.drive or term.servos):
            raise GpusimError(
                f"{term.key} needs servos. Use func: control, or set task.own_actuators=false."
            )
        if term.drive:
            for actuator in actuators:
                set_drive(spec, robot, actuator, term.drive)
