defaults: [quiet_hydra, _self_]
# Keys of `gpusim check`.

robot: null  # a built-in name, an MJCF, URDF or YAML file, or menagerie:NAME
walking: null  # true prepares it as task=velocity does, false as task=reach; null goes by its limbs
motion: null  # a clip or a folder of them, to report on and film in place of the robot
motion_fps: null  # of CSV files; null takes it from the file, or else 30
motion_on_ground: true  # false leaves a clip that floats or sinks at its height
motion_jumps: null  # split or keep a clip that jumps between two frames; null refuses it
quat_order: null  # of CSV files: xyzw or wxyz; null takes it from a clip that leaves no doubt
backend: auto  # with `device`, decides the backend that the summary names
device: auto
out: null  # null makes runs/check/NAME_TIME
