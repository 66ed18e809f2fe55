"""An env's state from before `randomize.latency` and `motor` were actuator terms."""

from torch import Tensor

State = dict[str, dict[str, Tensor]]


def upgrade_motors(state: State, present: State) -> State:
    """`present` is the state of the env that is to take it.

    The env then kept a draw of the latency, and as many actions as that could need. The actuator
    terms now keep their memory in another order, so they go on as at the start of an episode.
    """
    if "latency" not in state["env"]:
        return state
    memory = state["env"] | {"actions": state["env"]["actions"][:, :2]}
    del memory["latency"]
    sim = {name: x for name, x in state["sim"].items() if name != "actuator_memory"}
    params = dict(state["params"])
    if "task.motor/lot" in present["env"]:  # it left the torque's range as it had narrowed it
        params["actuator_forcerange"] = present["params"]["actuator_forcerange"].clone()
    return state | {"env": memory, "sim": sim, "params": params}
