"""`gpusim export`: a policy and its terms as ONNX files, `deploy.json`, and a check of them."""

from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from rsl_rl.models import MLPModel

from gpusim.config.task import TaskSpec
from gpusim.deploy import check, description, readings
from gpusim.deploy.controller import CONTROLLER_VERSION, ControllerFunction, actuators_onnx
from gpusim.deploy.joint_order import JointOrder, env_order, named_order
from gpusim.deploy.nominal import nominal, with_one_clip
from gpusim.deploy.onnx_policy import PolicyFunction
from gpusim.deploy.recording import Recording
from gpusim.deploy.unitree.files import UnitreeExport
from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.errors import GpusimError, import_extra, notice
from gpusim.files import SUMMARY_VERSION, write_bytes, write_json
from gpusim.learn.policy import load_policy
from gpusim.learn.runs.run import Run
from gpusim.learn.trained import trained_env
from gpusim.runtime.onnx_files import NotExportable
from gpusim.tasks.specs import changed
from gpusim.tasks.tracking.files import write_clip
from gpusim.tasks.tracking.reference import Motions


def export(
    run: Run,
    out: Path,
    target: Literal["onnx", "unitree"] = "onnx",
    joint_order: list[str] | None = None,
    clip: int | None = None,
) -> dict[str, Any]:
    """Write the files, and return the check's summary."""
    for library in ("onnxruntime", "onnxscript"):
        import_extra(library, "export", "gpusim export")
    task = run.task()
    if task.has_scene:  # these only score a policy, and their code may be elsewhere
        task = task.replace(rewards={"alive": {"weight": 1.0}}, metrics={})
    if task.kind == "tracking":
        task = with_one_clip(task, clip or 0)
    elif clip is not None:
        raise GpusimError(f"{task.name} imitates no clip. Leave out `clip`.")
    if task.has_scene and task.physics and not task.own_actuators:
        with closing(_robot_env(run, nominal(task))) as env:
            found = _export_robot(run, env, out, target, joint_order)
    elif target == "unitree":
        raise GpusimError(f"target=unitree needs a robot with servos, and {task.name} has none.")
    else:
        if joint_order is not None:
            notice(f"joint_order is ignored: {task.name} has no servos, so nothing is per joint.")
        with closing(trained_env(run, task, 1, device="cpu", threads=1)) as other:
            found, _ = _export_policy(other, load_policy(run, other), out, None)
    summary = {"version": SUMMARY_VERSION, **found}
    write_json(out / "summary.json", summary)
    return summary


def _robot_env(run: Run, task: TaskSpec) -> Env:
    env = trained_env(run, task, 1, backend="mujoco", device="cpu", threads=1)
    assert isinstance(env, Env)
    env.actuator_terms.hold_lots(0.5)  # such as the middle of a range of delays
    return env


def _export_policy(
    env: VectorEnv, policy: MLPModel, out: Path, order: JointOrder | None
) -> tuple[check.Verdict, dict[str, Any]]:
    """Returns the check of policy.onnx, and what deploy.json holds so far."""
    network = PolicyFunction(policy, env)
    write_bytes(out / "policy.onnx", onnx := network.onnx(order))
    deploy = description.of_policy(env, order) | {"recurrent_state": network.recurrent_state}
    verdict = check.check_policy(env, policy, onnx, order)
    if order and isinstance(env, Env):
        deploy |= description.of_robot(env, order)
    write_json(out / "deploy.json", deploy)
    return verdict, deploy


def _export_robot(
    run: Run, env: Env, out: Path, target: str, names: list[str] | None
) -> dict[str, Any]:
    policy = load_policy(run, env)
    network, order = PolicyFunction(policy, env), env_order(env)
    try:
        recording = Recording(env)
        unitree = UnitreeExport(recording, network, names) if target == "unitree" else None
        if names := unitree.motors.joints if unitree else names:
            order = named_order(recording, names)
        controller = ControllerFunction(recording, network, order)
        onnx = controller.onnx()
    except NotExportable as error:
        if names or target == "unitree":
            raise
        _export_policy(env, policy, out, order)
        return {"passed": False, "reason": str(error).rstrip(".")}

    found, deploy = _export_policy(env, policy, out, order)
    checks = [found, unitree.write(deploy, out)] if unitree else [found]
    write_bytes(out / "controller.onnx", onnx)
    checks.append(targets := check.check_controller(policy, controller, onnx))
    unmeasured = readings.tell_of_unmeasured(env, recording.needs)
    shapes = {name: list(x.shape) for name, x in controller.examples.items()}
    deploy["controller"] = {
        "version": CONTROLLER_VERSION,
        "inputs": shapes,
        "unmeasured": unmeasured,
    }
    deploy["start"] = {name: recording.start["sim"][name][0].tolist() for name in ("qpos", "qvel")}
    if env.config.kind == "tracking":
        clip = env.shared(Motions).clips[0].resampled(env.robot.model, 1 / env.dt)
        write_clip(clip, env.robot.model, out / "motion.npz")
        deploy["motion"] = {
            "file": "motion.npz",
            "name": clip.name,
            "seconds": round(clip.seconds, 6),
        }
    write_json(out / "deploy.json", deploy)

    if check.has_example(controller) and _write_actuators(env, order, out):
        write_bytes(out / check.RUNNER.name, check.RUNNER.read_bytes())
        # Events may push the robot or change its model, and the example has none.
        with closing(_robot_env(run, changed(env.config, {"events": None}))) as plain:
            for name, values in deploy["commands"].items():
                if readings.command_input(name) in shapes:
                    plain.commands.hold(values, name)
            checks.append(check.check_example(plain, policy, recording.start, out))
    worst = next((each for each in checks if not each["passed"]), checks[-1])
    return worst | {"target_difference": targets.get("difference"), "unmeasured": unmeasured}


def _write_actuators(env: Env, order: JointOrder, out: Path) -> bool:
    """Returns whether the example can have the motors that the policy was trained with."""
    try:
        if env.terms.actuators:
            write_bytes(out / "actuators.onnx", actuators_onnx(env, order))
    except NotExportable as error:
        notice(f"run_policy.py is left out, as it would lack the actuator models: {error}")
        return False
    return True
