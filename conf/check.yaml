defaults: [quiet_hydra, _self_]
# Keys of `gpusim check`.

robot: null  # a built-in name, an MJCF, URDF or YAML file, or menagerie:NAME
walking: null  # true prepares it as task=velocity does, false as task=reach; null goes by its legs
backend: auto  # with `device`, decides the backend that the summary names
device: auto
out: null  # null makes runs/check/NAME_TIME
