defaults: [quiet_hydra, _self_, {bench: fps}]
# Keys of `gpusim bench`. A key whose default is a list takes one value, or a list to sweep.

tasks: [go1_flat]  # write it as task=...
robot: null  # in place of the tasks' robots
each_task: {}  # changes to every task; write them as task.KEY=VALUE
device: auto
threads: null  # for the physics and PyTorch; null takes every core
seed: 0
out: null  # null makes runs/bench/NAME_TIME
