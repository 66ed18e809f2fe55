"""The served env, and what each of a client's calls does to it."""

import gc
import logging
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from torch import Tensor

from gpusim.config import Count, Natural, build, to_plain
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError, unknown
from gpusim.service.shared import action_field
from gpusim.service.wire import Message

_FPS_SECONDS = 5.0
_LONGEST_ERROR = 600  # characters; with JSON's escapes, a pipe still takes it in one piece
_log = logging.getLogger("gpusim")


class Batch:
    """`make` builds the env. One thread makes the calls, and any may ask for the `status`."""

    def __init__(self, make: Callable[[], VectorEnv]) -> None:
        self._make = make
        self._env: VectorEnv | None = make()
        self._used = False
        self._failure: str | None = None
        self._steps = self._clients = 0
        self._step_times: deque[float] = deque(maxlen=256)
        self.spec, self._action_field = _spec(self._env), action_field(self._env)

    @property
    def env(self) -> VectorEnv:
        if self._env is None:
            self._env = self._make()
        return self._env

    def renew(self) -> None:
        """Give a new client a new env: no earlier call, even one that failed, leaves a trace."""
        if self._used:
            self.close()
            gc.collect()  # an env has reference cycles, and two might not fit the device
        self._used, self._failure = False, None
        self._clients += 1

    def close(self) -> None:
        if self._env is not None:
            self._env.close()
        self._env = None

    def call(self, request: Message) -> Message:
        """The reply, which holds an `error` if the call was refused or failed."""
        return self.guarded(lambda: self._call(request))

    def guarded(self, work: Callable[[], Message]) -> Message:
        try:
            return work()
        except GpusimError as error:
            return {"error": str(error)[:_LONGEST_ERROR]}
        except Exception as error:  # the server outlives whatever one client brings about
            _log.exception("gpusim: a client's call failed")
            self._failure = f"{type(error).__name__}: {error}"[:_LONGEST_ERROR]
            return {"error": f"the server's env failed with {self._failure}. See the server's log."}

    def _call(self, request: Message) -> Message:
        env, self._used = self.env, True
        match request.get("call"):
            case "step":
                transition = env.step(self._actions(request.get("actions")))
                self._steps += 1
                self._step_times.append(time.monotonic())
                names = ("obs", "reward", "terminated", "truncated", "info")
                return dict(zip(names, transition, strict=True))
            case "reset":
                seed: Any = request.get("seed")
                obs, info = env.reset(None if seed is None else build(Natural, seed, "seed"))
                return {"obs": obs, "info": info}
            case "load_state_dict":
                try:
                    env.load_state_dict(request["state"])
                except (LookupError, RuntimeError, TypeError) as error:
                    raise GpusimError(
                        "the state doesn't fit the server's env. Serve the task and num_envs that"
                        f" it was saved with. ({error!r})"
                    ) from error
                return {}
            case "set_ranks":
                env.set_ranks(build(Count, request.get("ranks"), "ranks"))
                return {}
            case "observe" | "pop_log" | "state_dict" | "metrics" | "stagger" as name:
                return {"result": getattr(env, name)()}
            case name:
                raise unknown("call", name, ["step", "reset", "observe", "state_dict"])

    def _actions(self, actions: Any) -> Tensor:
        expected = self._action_field
        if not isinstance(actions, Tensor):
            raise GpusimError("a step needs a tensor of actions.")
        if actions.dtype != expected.dtype:
            raise GpusimError(f"actions are {actions.dtype}, but must be {expected.dtype}.")
        if actions.shape != expected.shape:
            raise GpusimError(
                f"actions have shape {tuple(actions.shape)}, but must have {expected.shape}."
            )
        return actions

    def status(self) -> Message:
        now = time.monotonic()
        recent = [at for at in self._step_times.copy() if now - at < _FPS_SECONDS]
        rate = (len(recent) - 1) / (now - recent[0]) if len(recent) > 1 else 0.0
        return {
            "spec": self.spec,
            "health": self._failure or "ok",
            "fps": rate * self.spec["num_envs"],
            "steps": self._steps,
            "clients": self._clients,
        }


def _spec(env: VectorEnv) -> Message:
    return {
        "task": to_plain(env.config),
        "num_envs": env.num_envs,
        "num_actions": env.num_actions,
        "action_range": None if env.action_range is None else env.action_range.tolist(),
        "observations": {
            name: {"shape": list(group.shape[1:]), "dtype": str(group.dtype).removeprefix("torch.")}
            for name, group in env.observe().items()
        },
        "frame_stacks": dict(env.frame_stacks),
        "dt": env.dt,
        "max_episode_steps": env.max_episode_steps,
        "backend": env.backend,
        "device": str(env.device),
    }
