# @package _global_

bench: peers  # env steps per second against the libraries that `make peers` installs. Its keys:
tasks: [cartpole, ant, humanoid, go1_flat]  # or pendulum
num_envs: [1, 8, 64, 4096]
peers:  # each runs the tasks that it has; to_gymnasium and to_sb3 time gpusim's bridges
  [gymnasium_sync, gymnasium_async, gymnasium_numpy, sb3_dummy, sb3_subprocess, torchrl, rlox,
   envpool, mjlab]
seconds: 1  # of timing, per point
repeats: 5
max_processes: 64  # for the peers that start one per env
timeout: 600  # s, per point
mjlab_python: null  # null takes the one from `make peers`
