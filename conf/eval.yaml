defaults: [quiet_hydra, _self_]
# Keys of `gpusim eval`.

run: null  # a run's folder
checkpoint: null  # its number of env steps, or its file; null takes the newest
robot: null  # the robot's file, for an older run that has no copy of its own
episodes: null  # null takes num_envs, or else 256
num_envs: null  # null runs all episodes at once
seed: 1
backend: auto  # auto, fused, mjwarp, mjx or mujoco
device: auto
threads: null
out: null  # null makes RUN/eval/TIME
record: false  # true also writes trajectory.npz
crossings: false  # true: the share of robots that cross each kind and level of terrain
robustness: false  # true: also vary friction, payload, motor strength, latency and pushes
task: {}  # changes to the run's task, such as task.commands.forward=[0,2]
