defaults: [quiet_hydra, _self_]
# Keys of `gpusim gather`.

sweep: null  # the `out` of a --multirun, or any folder with runs in it
metric: null  # the column to plot, such as eval.lin_vel_error; null takes the return
out: null  # null makes SWEEP/gather/TIME
