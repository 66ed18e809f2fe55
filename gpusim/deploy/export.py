"""`gpusim export`: a policy and its terms as ONNX files, `deploy.json`, and a check of them."""

from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from rsl_rl.models import MLPModel

from gpusim.config.task import TaskSpec
from gpusim.deploy import check, unitree
from gpusim.deploy.controller import Controller, unmeasured
from gpusim.deploy.description import policy_description, robot_description
from gpusim.deploy.joint_order import JointOrder
from gpusim.deploy.motion import from_first_frame, write_motion
from gpusim.deploy.nominal import nominal, steady_commands
from gpusim.deploy.onnx_policy import Network, to_onnx
from gpusim.deploy.readings import command_input
from gpusim.deploy.recording import Recording, Unrecordable
from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.errors import GpusimError, import_extra, notice
from gpusim.files import SUMMARY_VERSION, write_bytes, write_json
from gpusim.learn.policy import load_policy
from gpusim.learn.runs.run import Run
from gpusim.learn.trained import trained_env


def export(
    run: Run,
    out: Path,
    changes: dict[str, Any],
    target: Literal["onnx", "unitree"] = "onnx",
    joint_order: list[str] | None = None,
    clip: int | None = None,
) -> dict[str, Any]:
    """Write the files, and return the check's summary. `changes` are to the run's task."""
    import_extra("onnxruntime", "export", "gpusim export")
    task = run.task(changes)
    if task.has_scene:  # these only score a policy, and their code may be elsewhere
        task = task.replace(rewards={"alive": {"weight": 1.0}}, metrics={})
    if task.kind == "tracking":
        task = from_first_frame(task, clip or 0)
    elif clip is not None:
        raise GpusimError(f"{task.name} imitates no clip. Leave out `clip`.")
    if task.has_scene and _has_servos(task):
        with closing(_env(run, nominal(task), "mujoco")) as env:
            found = _export_robot(run, env, out, target, joint_order)
    elif target == "unitree":
        raise GpusimError(f"target=unitree needs a robot with servos, and {task.name} has none.")
    else:
        if joint_order is not None:
            notice(f"joint_order is ignored: {task.name} has no servos, so nothing is per joint.")
        with closing(_env(run, task, "auto")) as env:
            found, deploy = _export_policy(env, load_policy(run, env), out, None)
        write_json(out / "deploy.json", deploy)
    summary = {"version": SUMMARY_VERSION, **found}
    write_json(out / "summary.json", summary)
    return summary


def _has_servos(task: TaskSpec) -> bool:
    return task.physics and not task.own_actuators


def _env(run: Run, task: TaskSpec, backend: str) -> Any:
    return trained_env(run, task, 1, backend=backend, device="cpu", threads=1)


def _export_policy(
    env: VectorEnv, policy: MLPModel, out: Path, order: JointOrder | None
) -> tuple[check.Verdict, dict[str, Any]]:
    onnx, recurrent_state = to_onnx(policy, env, order)
    write_bytes(out / "policy.onnx", onnx)
    deploy = policy_description(env) | {"recurrent_state": recurrent_state}
    return check.check_policy(env, policy, onnx, order), deploy


def _export_robot(
    run: Run, env: Env, out: Path, target: str, names: list[str] | None
) -> dict[str, Any]:
    policy = load_policy(run, env)
    if target == "unitree":
        unitree.require_supported(env, policy)
        names = unitree.sdk_order(env, names)
    order = JointOrder.of(env, names)
    found, deploy = _export_policy(env, policy, out, order)
    deploy |= robot_description(env, order)
    if env.config.kind == "tracking":
        deploy["motion"] = write_motion(env, out)
    write_json(out / "deploy.json", deploy)
    checks = [found]
    if target == "unitree":
        checks.append(unitree.write(env, policy, order, deploy, out))
    try:
        controller = Controller(env, Recording(env), Network(policy, env), order)
        onnx = controller.onnx()
    except Unrecordable as error:
        return {"passed": False, "reason": str(error).rstrip(".")}

    start, beyond = controller.recording.start, unmeasured(controller.recording)
    _tell_of(beyond)
    read = [name for name in env.commands if command_input(name) in controller.examples]
    held = steady_commands(env, read)
    deploy["commands"] |= held
    deploy["controller"] = controller.description() | {"unmeasured": beyond}
    deploy["start"] = {name: start["sim"][name][0].tolist() for name in ("qpos", "qvel")}
    write_bytes(out / "controller.onnx", onnx)
    write_json(out / "deploy.json", deploy)

    checks.append(targets := check.check_controller(env, policy, controller, onnx))
    if check.has_example(controller):
        write_bytes(out / check.RUNNER.name, check.RUNNER.read_bytes())
        # Events may push the robot or change its model, and the example has none.
        with closing(_env(run, env.config.replace(events={}), "mujoco")) as plain:
            for name, values in held.items():
                plain.commands.hold(values, name)
            checks.append(check.check_example(plain, policy, start, out))
    worst = next((each for each in checks if not each["passed"]), checks[-1])
    return worst | {"target_difference": targets.get("difference"), "unmeasured": beyond}


def _tell_of(unmeasured_terms: dict[str, list[str]]) -> None:
    terms = [
        name if readings == [name] else f"{name} (from {', '.join(readings)})"
        for name, readings in unmeasured_terms.items()
    ]
    if terms:
        notice(
            f"a real robot's IMU and joints can't measure these terms: {', '.join(terms)}. Supply"
            " them from an estimator or further sensors, or train without them, as task=sim2real"
            " does."
        )
