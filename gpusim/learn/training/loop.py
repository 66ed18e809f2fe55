"""The training loop: iterations, logs, checkpoints, and the reasons to stop."""

import time
from collections.abc import Callable
from contextlib import ExitStack

from gpusim.config.run import RunSpec
from gpusim.errors import GpusimError, ServerLost
from gpusim.learn.learner import Learner
from gpusim.learn.ranks import Ranks
from gpusim.learn.runs.progress import ProgressLog
from gpusim.learn.runs.run import Run
from gpusim.learn.training.checkpoint import Checkpoints
from gpusim.learn.training.interrupts import deferred_interrupts

# Given the env steps so far and the latest log. It may return True to stop and save.
OnIteration = Callable[[int, dict[str, float]], bool | None]

# A log waits for the device, so short iterations share one. By device type, and with replay.
_STEPS_PER_LOG = {
    ("cpu", False): 1,
    ("cpu", True): 2048,
    ("cuda", False): 400_000,
    ("cuda", True): 50_000,
}
_POLL_SECONDS = 1.0  # the loop aims to look at the clock and at Ctrl-C at least this often


def iterations_per_log(learner: Learner) -> int:
    """Curricula run on the log, so where there are some, the device has no say in this."""
    env = learner.env
    if env.log_interval is not None:
        return -(-env.log_interval // learner.config.steps_per_env)
    return -(-_STEPS_PER_LOG[env.device.type, bool(learner.replay)] // learner.steps_per_iteration)


def learn(
    config: RunSpec,
    learner: Learner,
    run: Run,
    checkpoints: Checkpoints,
    ranks: Ranks,
    on_iteration: OnIteration | None,
) -> bool:
    """Iterate until a limit is reached. Returns whether a signal stopped it first.

    Logs come at fixed iterations, so the clock never changes what is learnt.
    """
    record, env, each = checkpoints.record, learner.env, learner.steps_per_iteration
    done, last = learner.env_steps // each, -(-config.total_steps // each)
    per_log, per_poll, earlier = iterations_per_log(learner), 1, record["wall_s"]
    finished, interrupted, env_log = done >= last, 0.0, {}
    with ExitStack() as stack:
        if ranks.leads:
            progress = ProgressLog(config, run, record["history"], learner.env_steps, last * each)
            stack.callback(progress.close)
        signalled = stack.enter_context(deferred_interrupts())
        started = saved = polled = time.monotonic()
        try:
            while not finished:
                for _ in range(min(per_poll, per_log - done % per_log, last - done)):
                    learner.iterate()
                    done += 1
                log = learner.read_log()
                # An extra log at the end would run the curricula once more than an unbroken run.
                if logs := done % per_log == 0 or (done == last and env.log_interval is None):
                    env_log = env.pop_log()
                    [env_log["episode/diverged"]] = ranks.sum(env_log["episode/diverged"])
                    record["diverged"] += int(env_log["episode/diverged"])
                if ranks.leads and logs:
                    progress.add(learner.env_steps, log | env_log)
                elif ranks.leads:
                    progress.advance(learner.env_steps)
                enough = bool(on_iteration and on_iteration(learner.env_steps, log | env_log))

                now = time.monotonic()
                late = config.max_seconds is not None and now - started >= config.max_seconds
                # The ranks' clocks and signals differ, and they must all act alike.
                interrupted, stopped, due, slow = ranks.sum(
                    signalled.is_set(),
                    late or enough,
                    now - saved >= config.checkpoint_seconds,
                    now - polled >= _POLL_SECONDS / 2 or on_iteration is not None,
                )
                per_poll = max(1, per_poll // 2) if slow else min(2 * per_poll, per_log)
                record["wall_s"], polled = earlier + now - started, now
                finished = bool(done >= last or stopped or interrupted)
                if finished or (due and logs):
                    checkpoints.save()
                    saved = time.monotonic()
        except ServerLost as error:
            if ranks.size > 1:  # the others are waiting for something else
                raise
            checkpoints.save(with_env=False)
            raise GpusimError(
                f"{error} A checkpoint is saved. Once a server is back, continue with:"
                f" {run.resume_command(config)}"
            ) from error
    return bool(interrupted)
