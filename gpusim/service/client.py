"""`connect`: a served env, with the interface of a local one."""

import os
from contextlib import closing, nullcontext
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor

from gpusim.backends.devices import resolve_device
from gpusim.env.base import Observations, State, Transition, VectorEnv
from gpusim.env.mirror import MirrorMap
from gpusim.errors import GpusimError, require_count
from gpusim.service import final_obs, wire
from gpusim.service.connection import Connection, ServerLost
from gpusim.service.shared import Attachment
from gpusim.service.wire import Message
from gpusim.tasks import make_env
from gpusim.tasks.specs import task_spec

__all__ = ["ServedEnv", "ServerLost", "connect", "status"]

_HOST = torch.device("cpu")


def connect(
    address: str | os.PathLike[str],
    token: str | None = None,
    ca: str | os.PathLike[str] | None = None,
    device: str | torch.device = "auto",
) -> "ServedEnv":
    """The envs of `gpusim serve`, as they are when new. They are the caller's until `close`.

    TCP needs the `token`, and TLS the file `ca` that vouches for the server; they default to the
    variables GPUSIM_TOKEN and GPUSIM_CA. Tensors arrive on `device`. "auto" is the server's device
    over a socket, and over TCP this machine's GPU if it has one.
    """
    channel = Connection(wire.SESSION, address, token, ca)
    try:
        return ServedEnv(channel, device)
    except BaseException:
        channel.abort()
        raise


def status(
    address: str | os.PathLike[str],
    token: str | None = None,
    ca: str | os.PathLike[str] | None = None,
) -> Message:
    """A server's `spec`, `health`, `fps`, `steps`, `clients` and `busy`, whoever holds it."""
    with closing(Connection(wire.STATUS, address, token, ca)) as channel:
        return channel.receive()


class ServedEnv(VectorEnv):
    """Made by `connect`. `seed` is the one that the server builds its envs with."""

    def __init__(self, channel: Connection, device: str | torch.device) -> None:
        self._channel = channel
        self._shared: Attachment | None = None
        self._ended: GpusimError | None = None
        greeting = _accepted(channel.receive())
        spec = greeting["spec"]
        self.config = task_spec(spec["task"])
        self.num_envs, self.num_actions = spec["num_envs"], spec["num_actions"]
        self.backend, self.dt, self.seed = spec["backend"], spec["dt"], spec["seed"]
        self.max_episode_steps = spec["max_episode_steps"]
        self.frame_stacks = MappingProxyType(spec["frame_stacks"])
        self._limit = spec["max_message_bytes"]
        limits = spec["action_range"]
        self.action_range = None if limits is None else torch.tensor(limits, dtype=torch.float32)
        if "shared" in greeting:
            self._shared = Attachment(greeting["shared"], self)
        self.device = (
            self._shared.device if self._shared and device == "auto" else resolve_device(device)
        )
        self.action_range = _moved(self.action_range, self.device)

    def reset(self, seed: int | None = None) -> tuple[Observations, dict[str, Any]]:
        if seed is not None:
            require_count("seed", seed, least=0)
        reply = self._call({"call": "reset", "seed": None if seed is None else int(seed)})
        return reply["obs"], reply["info"]

    def step(self, actions: Any) -> Transition:
        actions = self._checked(actions)
        if self.discrete:
            if actions.is_floating_point() or actions.is_complex():
                raise GpusimError(f"actions are {actions.dtype}, but must be integers.")
            actions = actions.long()
        reply = self._call({"call": "step", "actions": actions})
        return reply["obs"], reply["reward"], reply["terminated"], reply["truncated"], reply["info"]

    def observe(self) -> Observations:
        return self._call({"call": "observe"})["result"]

    def pop_log(self) -> dict[str, float]:
        return self._call({"call": "pop_log"})["result"]

    def metrics(self) -> dict[str, Tensor]:
        return self._call({"call": "metrics"})["result"]

    def stagger(self) -> None:
        self._call({"call": "stagger"})

    def mirror(self) -> MirrorMap:
        return self._local().mirror() if self.has_mirror else super().mirror()

    def command_columns(self) -> dict[str, list[bool]]:
        return self._local().command_columns()

    def _local(self) -> VectorEnv:
        """One env of the task, as the server's robot and terms are in another process."""
        return make_env(self.config, 1, 0, "mujoco", "cpu", 1)

    def set_ranks(self, ranks: int) -> None:
        if ranks > 1:
            self._call({"call": "set_ranks", "ranks": ranks})

    def state_dict(self) -> State:
        return self._call({"call": "state_dict"})["result"]

    def load_state_dict(self, state: State) -> None:
        self._call({"call": "load_state_dict", "state": state})

    def close(self) -> None:
        self._channel.close()
        self._end(GpusimError("this env is closed. Connect again for a new one."))

    def _end(self, reason: GpusimError) -> None:
        self._ended = self._ended or reason
        self._channel.abort()
        if self._shared:
            self._shared.close()
        self._shared = None

    def _call(self, request: Message) -> Message:
        if self._ended:
            raise type(self._ended)(*self._ended.args)
        shared = self._shared if request["call"] == "step" else None
        data = b"" if shared else wire.encode(request)
        if len(data) > self._limit:
            raise GpusimError(
                f"a message of {len(data) / 1e6:.3g} MB is too large for the server, which has"
                f" max_message_mb={self._limit / 1e6:g}. Start it with a higher one."
            )
        try:
            # Like a local env's, the tensors may enter autograd.
            with (
                torch.inference_mode(False) if torch.is_inference_mode_enabled() else nullcontext()
            ):
                if shared is None:
                    self._channel.send(data)
                    sent = self._channel.receive()
                    reply: Message | None = final_obs.restored(sent) if "reward" in sent else sent
                else:
                    reply = shared.step(request["actions"], self._channel.ended)
                if reply is None:
                    raise self._channel.failure()
                arrived_on = shared.device if shared else _HOST
                if arrived_on != self.device and request["call"] != "state_dict":
                    reply = _moved(reply, self.device)
        except GpusimError as error:
            self._end(type(error)(*error.args))
            raise
        except BaseException:
            # The reply is still on its way, and the next call would take it for its own.
            self._end(ServerLost("a call to the server was interrupted. Connect again."))
            raise
        return _accepted(reply)


def _accepted(reply: Message) -> Message:
    if "error" in reply:
        raise GpusimError(reply["error"])
    return reply


def _moved(node: Any, device: torch.device) -> Any:
    if isinstance(node, dict):
        return {key: _moved(value, device) for key, value in node.items()}
    return node.to(device) if isinstance(node, Tensor) else node
