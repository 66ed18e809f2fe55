"""A user's network in the place of an rsl-rl model's MLP, and its auxiliary loss."""

import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import torch
from rsl_rl.models import MLPModel
from rsl_rl.modules import EmpiricalNormalization
from tensordict import TensorDict
from torch import Tensor, nn

from gpusim.config.imports import import_owner, split_name
from gpusim.env.base import Observations, VectorEnv
from gpusim.errors import GpusimError, unknown

# Where gpusim, PyTorch and its neighbours, and Python's own modules are.
_NOT_THEIRS = (
    str(Path(__file__).parents[2]),
    str(Path(torch.__file__).parents[1]),
    sysconfig.get_path("stdlib"),
    "<",
)
_LEAST_HIDDEN = 16  # units. A narrower layer is taken for a head, which Muon would harm.


@contextmanager
def blaming(subject: str, action: str) -> Iterator[None]:
    """An error in the user's code becomes one line, which says where it was raised."""
    try:
        yield
    except GpusimError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [x for x in frames if not x.filename.startswith(_NOT_THEIRS)]
        place = f" at {theirs[-1].filename}:{theirs[-1].lineno}" if theirs else ""
        cause = str(error).strip().partition("\n")[0][:300].rstrip(".")
        raise GpusimError(f"{subject} {action}{place}: {type(error).__name__}: {cause}.") from error


def _network_class(key: str, name: object) -> type[nn.Module]:
    """Only a module's class, so that a stored config can't name just any callable."""
    if not isinstance(name, str) or not split_name(name)[0]:
        raise GpusimError(f"{key} needs a class of yours, as in {key}={{func: my_nets.Net}}.")
    with blaming(f"{key} ({name})", "can't be imported"):
        found = vars(import_owner(name, f"{key}.func"))
    path, attribute = split_name(name)
    kinds = {k: v for k, v in found.items() if isinstance(v, type) and issubclass(v, nn.Module)}
    if attribute not in kinds:
        raise unknown(f"torch.nn.Module in {path}:", attribute, kinds)
    return kinds[attribute]


class OwnModel(MLPModel):
    """`mlp` is the user's network. `settings` are those of the config's `key`."""

    mlp: Any

    def __init__(
        self,
        key: str,
        settings: Mapping[str, Any],
        env: VectorEnv,
        groups: list[str],
        outputs: int,
        **options: Any,
    ) -> None:
        obs = TensorDict(env.observe(), batch_size=[env.num_envs])
        vectors = [name for name in groups if name not in env.frame_stacks]
        super().__init__(
            obs, {"input": vectors}, "input", outputs, [1], "relu", bool(vectors), **options
        )
        self.obs_groups_2d = [name for name in groups if name in env.frame_stacks]
        self.subject, self.outputs = f"{key} ({settings.get('func')})", outputs
        kind = _network_class(key, settings.get("func"))
        arguments = {name: value for name, value in settings.items() if name != "func"}
        # A teacher's "policy" group has another name in its student's task.
        self._names = {name: name for name in groups}
        if self.distribution is not None:
            self._names[groups[0]] = "policy"
        inputs = {self._names[name]: tuple(obs[name].shape[1:]) for name in groups}
        with blaming(self.subject, "can't be made"):
            self.mlp = kind(inputs, outputs, **arguments)
        self.train()

    def train(self, mode: bool = True) -> Self:
        """PPO compares two passes over one sample, so dropout and batch statistics stay off.

        Recurrent layers are left on, as cuDNN has no backward pass for them otherwise.
        """
        super().train(mode)
        for part in self.mlp.modules():
            part.training = mode and isinstance(part, nn.RNNBase)
        return self

    def _get_latent_dim(self) -> int:
        return 1  # for the MLP that the network replaces

    def get_latent(self, obs: Observations, *_: object) -> Observations:
        vectors = {name: self.obs_normalizer(obs[name]) for name in self.obs_groups}
        seen = vectors | {name: obs[name] / 255 for name in self.obs_groups_2d}
        return {theirs: seen[name] for name, theirs in self._names.items()}

    def forward(self, obs: Observations) -> Tensor:
        output = self.mlp(self.get_latent(obs))
        if self.distribution is None:
            return output.reshape(-1, 1)
        return self.distribution.deterministic_output(output)

    def hidden_matrices(self) -> list[Tensor]:
        """For Muon: those of its linear layers, but for any that may give the outputs."""
        weights = (part.weight for part in self.mlp.modules() if isinstance(part, nn.Linear))
        hidden = (x for x in weights if _LEAST_HIDDEN <= len(x) != self.outputs)
        return [x for x in dict.fromkeys(hidden) if x.is_leaf and x.requires_grad]


class AuxiliaryLoss(nn.Module):
    """A network's `loss`. It has normalisers for the groups that are not the network's own."""

    def __init__(self, model: OwnModel, env: VectorEnv) -> None:
        super().__init__()
        self._models, obs = [model], env.observe()  # in a list, so that it isn't saved again
        self._images = list(env.frame_stacks)
        others = [k for k in obs if k not in model.obs_groups and k not in self._images]
        self._scales = {k: EmpiricalNormalization(obs[k].shape[1]) for k in others}
        self.normalizers = nn.ModuleList(self._scales.values())
        self.to(env.device)

    def forward(self, obs: Observations) -> Tensor:
        [model] = self._models
        seen = {name: obs[name] / 255 for name in self._images if name not in model.obs_groups_2d}
        seen |= {k: scale(obs[k]) for k, scale in self._scales.items()}
        model.mlp.train()
        try:
            return model.mlp.loss(model.get_latent(obs) | seen)
        finally:
            model.train()

    def update_normalization(self, obs: Observations) -> None:
        for name, normalizer in self._scales.items():
            normalizer.update(obs[name])
