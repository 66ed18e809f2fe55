defaults: [quiet_hydra, _self_]
# Keys of `gpusim export`.

run: null  # a run's folder
out: null  # null makes RUN/export/TIME
