defaults: [quiet_hydra, _self_]
# Keys of `gpusim export`.

run: null  # a run's folder
checkpoint: null  # its number of env steps, or its file; null takes the newest
robot: null  # the robot's file, for an older run that has no copy of its own
out: null  # null makes RUN/export/TIME
