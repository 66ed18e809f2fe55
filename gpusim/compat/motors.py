"""An env's state from before `randomize.latency` and `motor` were actuator terms."""

import torch
from torch import Tensor

State = dict[str, dict[str, Tensor]]


def upgrade_motors(state: State, present: State) -> State:
    """`present` has the memory (`env`) and the `params` of the env that is to take the state.

    The env then kept a draw of the latency, and as many actions as that could need. The actuator
    terms now keep their memory in another order, so they go on as at the start of an episode.
    """
    if "latency" not in state["env"]:
        return state
    memory = {key: torch.zeros_like(x) for key, x in present["env"].items() if key.endswith("/lot")}
    memory |= state["env"] | {"actions": state["env"]["actions"][:, :2]}
    del memory["latency"]
    sim = {name: x for name, x in state["sim"].items() if name != "actuator_memory"}
    params = dict(state["params"])
    if "task.motor/lot" in memory:  # it left the torque's range as its last step had narrowed it
        params["actuator_forcerange"] = present["params"]["actuator_forcerange"].clone()
    return state | {"env": memory, "sim": sim, "params": params}
