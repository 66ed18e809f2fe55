"""The libraries that gpusim is timed against: what each needs, and the tasks that it has."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gpusim.benchmarks import report
from gpusim.benchmarks.peers import envs
from gpusim.benchmarks.peers.envs import GO1, IDS, Point, Steps
from gpusim.errors import GpusimError, unknown
from gpusim.reports import Row

OURS = "gpusim"
_GYMNASIUM = tuple(task for task in IDS if task != GO1)


@dataclass(frozen=True)
class Peer:
    steps: Callable[[Point], Steps]
    package: str
    tasks: Collection[str]
    forks: bool = False  # a process per env


PEERS = {
    OURS: Peer(envs.gpusim, "gpusim", IDS),
    "to_gymnasium": Peer(envs.gpusim_gymnasium, "gymnasium", IDS),
    "to_sb3": Peer(envs.gpusim_sb3, "stable_baselines3", IDS),
    "gymnasium_sync": Peer(envs.gymnasium_sync, "gymnasium", _GYMNASIUM),
    "gymnasium_async": Peer(envs.gymnasium_async, "gymnasium", _GYMNASIUM, forks=True),
    "gymnasium_numpy": Peer(envs.gymnasium_numpy, "gymnasium", ["cartpole"]),
    "sb3_dummy": Peer(envs.sb3_dummy, "stable_baselines3", _GYMNASIUM),
    "sb3_subprocess": Peer(envs.sb3_subprocess, "stable_baselines3", _GYMNASIUM, forks=True),
    "torchrl": Peer(envs.torchrl, "torchrl", _GYMNASIUM),
    "rlox": Peer(envs.rlox, "rlox", ["cartpole", "pendulum"]),
    "envpool": Peer(envs.envpool, "envpool", IDS),
    "mjlab": Peer(envs.mjlab, "mjlab", [GO1]),
}
BRIDGES = ("to_gymnasium", "to_sb3")
# For one env, a library's plain env is quicker than its vector env.
SINGLE = {
    **{name: PEERS[name] for name in (OURS, *BRIDGES, "gymnasium_sync", "torchrl", "envpool")},
    "gymnasium": Peer(envs.gymnasium_single, "gymnasium", ["cartpole"]),
    "rlox": Peer(envs.rlox_single, "rlox", ["cartpole"]),
}


def chosen(names: Iterable[str], known: dict[str, Peer]) -> dict[str, Peer]:
    """gpusim comes first, as the others are compared with it."""
    for name in names:
        if name not in known:
            raise unknown("peer", name, known)
    return {name: known[name] for name in (OURS, *names)}


def absence(peer: Peer, mjlab_python: str = "") -> str | None:
    """What to tell the user, if the peer isn't installed."""
    found = Path(mjlab_python).is_file() if peer.package == "mjlab" else find_spec(peer.package)
    return None if found else f"{peer.package} isn't installed. Run: make peers"


def machine(peers: Iterable[Peer], mjlab_python: str = "") -> dict[str, Any]:
    """The report's hardware and versions, with those of the peers."""
    found = report.machine()
    elsewhere = [str(path) for path in Path(mjlab_python).parent.parent.glob("lib/*/site-packages")]
    for peer in peers:
        place: dict[str, Any] = {"path": elsewhere} if peer.package == "mjlab" else {}
        for package in metadata.distributions(name=peer.package, **place):
            found["versions"].setdefault(peer.package, package.version)
    return found


def raise_failures(rows: list[Row]) -> None:
    if failed := [row for row in rows if row["status"] == "failed"]:
        raise GpusimError(
            f"{len(failed)} of {len(rows)} points failed. The first, of {failed[0]['peer']}:"
            f" {failed[0]['error']}"
        )
