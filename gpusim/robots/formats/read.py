"""From a model file to a spec that compiles, with every repair listed."""

from pathlib import Path

import mujoco

from gpusim.config.robot import RobotSpec
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.formats.assets import locate_assets
from gpusim.robots.formats.inertia import fill_inertias, repair_inertias
from gpusim.robots.formats.limits import repair_limits
from gpusim.robots.formats.meshes import compile_mending_meshes, scale_meshes
from gpusim.robots.formats.urdf import speed_limits, urdf_spec
from gpusim.robots.formats.visuals import mark_visuals
from gpusim.robots.formats.xml_files import mjcf_spec, parse
from gpusim.robots.prepare import scene
from gpusim.robots.prepare.ground import supply_floor


def read_model(path: Path, settings: RobotSpec, changes: list[str]) -> RobotBuilder:
    """The content decides whether it is a URDF, not the extension."""
    text, root = parse(path)
    is_urdf = root.tag.lower() == "robot"
    spec = urdf_spec(root, changes) if is_urdf else mjcf_spec(path, text, root)
    if is_urdf and root.find("joint[@type='floating']") is not None and settings.floating is None:
        settings = settings.replace(floating=True)
    builder = RobotBuilder(settings, spec, changes, is_urdf)
    if is_urdf:
        builder.speeds = speed_limits(root)
        mark_visuals(builder, root, path.parent)
    if is_urdf and not spec.authored.option:
        use_training_options(spec)
        changes.append("set a 5 ms time step and the implicitfast integrator")
    spec.compiler.fusestatic = False  # it would lose the names of feet and of an arm's tool
    scene.name_elements(spec)
    supply_floor(spec, changes)
    locate_assets(builder, path.parent)
    scale_meshes(spec, settings.mesh_scale or 1.0, changes)
    repair_limits(spec, changes)
    return builder


def compile_repairing(builder: RobotBuilder) -> mujoco.MjModel:
    """The model, once the masses and meshes that MuJoCo would refuse are mended."""
    spec, changes = builder.spec, builder.changes
    points = repair_inertias(spec, changes)
    model = compile_mending_meshes(spec, builder.mesh_files, changes)
    if fill_inertias(spec, model, points, changes):
        model = spec.compile()
    return model


def use_training_options(spec: mujoco.MjSpec) -> None:
    """For models whose file sets none."""
    option = spec.option
    option.timestep, option.integrator = 0.005, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.iterations, option.ls_iterations, option.tolerance = 10, 20, 1e-6
