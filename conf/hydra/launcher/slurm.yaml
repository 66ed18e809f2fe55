# `--multirun hydra/launcher=slurm`: a GPU for each run. Change a key as hydra.launcher.KEY=VALUE.
defaults: [submitit_slurm, _self_]

name: gpusim-${hydra.job.name}
partition: null
gpus_per_node: 1
cpus_per_task: 8
mem_gb: 32
timeout_min: 240  # a run that needs longer saves, is requeued, and continues
max_num_timeout: 20
signal_delay_s: 120  # before the time limit, to finish an iteration and save
additional_parameters: {requeue: true}  # after a pre-emption, whatever the cluster's default
