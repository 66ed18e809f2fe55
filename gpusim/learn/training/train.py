"""A training run from start to end: set-up, the loop, evaluation and the summary."""

from contextlib import ExitStack, closing
from typing import Any

from gpusim.config.algo import DistillConfig
from gpusim.config.run import RunSpec
from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.errors import import_extra, notice
from gpusim.files import SUMMARY_VERSION, write_json
from gpusim.learn.algorithms.distill import with_teacher
from gpusim.learn.evaluate import evaluate
from gpusim.learn.learner import Learner
from gpusim.learn.memory import short_of_memory
from gpusim.learn.policy import load_policy
from gpusim.learn.ranks import ALONE, Ranks
from gpusim.learn.runs import folder
from gpusim.learn.runs.progress import plot_learning_curves
from gpusim.learn.runs.run import Run
from gpusim.learn.torch_settings import torch_settings_kept
from gpusim.learn.trained import trained_env
from gpusim.learn.training.checkpoint import Checkpoints
from gpusim.learn.training.fine_tuning import start_from
from gpusim.learn.training.loop import OnIteration, learn
from gpusim.learn.training.set_up import set_up
from gpusim.robots.drop import require_standing
from gpusim.robots.hand.hold import require_holding


@torch_settings_kept()
@short_of_memory()
def train(
    config: RunSpec,
    run: Run,
    resume: bool = False,
    ranks: Ranks = ALONE,
    on_iteration: OnIteration | None = None,
) -> dict[str, Any]:
    """Returns the summary, which is empty but for the leader.

    Nothing is written until the whole set-up has worked.
    """
    if config.logger == "wandb":
        import_extra("wandb", "wandb", "logger=wandb")
    with ExitStack() as stack:
        if resume:
            ranks.by_leader(lambda: _lock(run, stack))
        elif isinstance(config.algo, DistillConfig):
            config = with_teacher(config, config.algo)
        config, learner = _set_up_resumed(config, run, ranks) if resume else set_up(config, ranks)
        env = stack.enter_context(closing(learner.env))
        if not resume and isinstance(env, Env):
            _require_standing(env)
        checkpoints = Checkpoints(learner, run, ranks, config.keep_checkpoints)
        if resume and ranks.by_leader(run.checkpoints):
            checkpoints.restore()
        elif config.init:
            start_from(learner, config.init)
        if resume:
            ranks.by_leader(lambda: folder.keep_inputs(run, config, env))
            ranks.by_leader(lambda: run.write_config(config))
        else:
            ranks.by_leader(lambda: folder.create_run(run, config, env))
            ranks.by_leader(lambda: _lock(run, stack))
        if ranks.leads:
            each = f" on each of {ranks.size} ranks" if ranks.size > 1 else ""
            print(
                f"Training {config.task.name} with {config.algo.name} in {config.algo.precision}:"
                f" {env.num_envs:,} envs{each}, backend={env.backend}, device={env.device},"
                f" out={run.folder}",
                flush=True,
            )
        with closing(learner):
            interrupted = learn(config, learner, run, checkpoints, ranks, on_iteration)
        record = checkpoints.record
        if ranks.leads:
            curve = run.folder / "learning_curve.png"
            plot_learning_curves({"": [record["history"]]}, config.task.name, curve)
        if interrupted:
            if ranks.leads:
                notice(f"saved a checkpoint. Continue with: {run.resume_command(config)}")
            raise KeyboardInterrupt
        if not ranks.leads:
            return {}
        summary = {
            "version": SUMMARY_VERSION,
            "env_steps": learner.env_steps,
            "gradient_steps": learner.gradient_steps,
            "wall_s": record["wall_s"],
            "diverged": record["diverged"],
            "eval": None,
        }
        write_json(run.folder / "summary.json", summary)
        del learner, checkpoints
        if config.eval_episodes:
            summary["eval"] = _final_evaluation(config, run, env)
            write_json(run.folder / "summary.json", summary)
        return summary


def _require_standing(env: Env) -> None:
    """The drop test holds a pose with position servos, so it says nothing of other drives."""
    if {"velocity", "torque"} & {term.drive for term in env.terms.actions.values()}:
        return
    if env.config.kind == "hand":
        require_holding(env.robot, env.sim.model, env.scene.qpos)
    else:
        require_standing(env.robot, env.sim.model.opt)


def _lock(run: Run, stack: ExitStack) -> None:
    stack.enter_context(folder.locked(run))


def _set_up_resumed(config: RunSpec, run: Run, ranks: Ranks) -> tuple[RunSpec, Learner]:
    """From the run's own copies of its files. The config goes on naming the originals."""
    settled, learner = set_up(run.with_inputs(config), ranks)
    if run.inputs.exist():
        teacher = isinstance(config.algo, DistillConfig)
        algo = config.algo if teacher else settled.algo
        settled = settled.replace(task=config.task, algo=algo)
    return settled, learner


def _final_evaluation(config: RunSpec, run: Run, trained_on: VectorEnv) -> dict[str, Any]:
    """On new envs, unless they are served: this machine may be unable to simulate them."""
    env = trained_on
    if not config.address:
        count = min(config.eval_episodes, max(config.num_envs, 256))
        env = trained_env(
            run, run.task(), count, config.seed + 1, config.backend, env.device, config.threads
        )
    with closing(env):
        return evaluate(env, load_policy(run, env), config.eval_episodes)
