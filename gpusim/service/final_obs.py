"""Halving a step's size on the network: its final observations mostly repeat its observations."""

import numpy as np
import torch

from gpusim.service.wire import Message


def thinned(step: Message) -> Message:
    """Each group of `final_obs` keeps only the rows that differ in any bit."""
    obs, changes = {name: group.cpu() for name, group in step["obs"].items()}, {}
    for name, group in step["info"]["final_obs"].items():
        final, bits = group.cpu().numpy(), f"u{group.itemsize}"
        differs = final.view(bits) != obs[name].numpy().view(bits)
        rows = np.flatnonzero(differs.any(tuple(range(1, final.ndim))))
        changes[name] = {"rows": torch.from_numpy(rows), "values": torch.from_numpy(final[rows])}
    return step | {"obs": obs, "info": step["info"] | {"final_obs": changes}}


def restored(step: Message) -> Message:
    """The inverse of `thinned`."""
    groups = {}
    for name, change in step["info"]["final_obs"].items():
        final = step["obs"][name].numpy().copy("K")
        final[change["rows"].numpy()] = change["values"].numpy()
        groups[name] = torch.from_numpy(final)
    return step | {"info": step["info"] | {"final_obs": groups}}
