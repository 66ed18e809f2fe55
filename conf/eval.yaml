defaults: [quiet_hydra, _self_]
# Keys of `gpusim eval`.

run: null  # a run's folder
episodes: null  # null takes num_envs, or else 256
num_envs: null  # null runs all episodes at once
seed: 1
backend: auto  # auto, fused, mjwarp, mjx or mujoco
device: auto
threads: null
out: null  # null makes RUN/eval/TIME
crossings: false  # true: the share of robots that cross each kind and level of terrain
task: {}  # changes to the run's task, such as task.commands.forward=[0,2]
