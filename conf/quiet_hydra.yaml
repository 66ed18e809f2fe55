# Hydra itself writes nothing, and logs nothing: each verb owns its `out` folder.
hydra:
  output_subdir: null
  job: {chdir: false}
  run: {dir: .}
  sweep:
    dir: runs/sweeps/${now:%Y-%m-%d_%H-%M-%S}
    subdir: .
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
