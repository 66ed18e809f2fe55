defaults: [quiet_hydra, _self_]
# Keys of `gpusim export`.

run: null  # a run's folder
checkpoint: null  # its number of env steps, or its file; null takes the newest
robot: null  # the robot's file, for an older run that has no copy of its own
target: onnx  # unitree adds the files that unitree_rl_lab's controller loads
joint_order: null  # the driven joints' names in an SDK's order; null keeps the training's
clip: null  # of a policy that imitates several: the one to play, from 0; null takes the first
task: {}  # changes to the run's task, such as the new name of a term's function
out: null  # null makes RUN/export/TIME
