defaults: [velocity, _self_]

name: go1_flat
robot: {source: go1}

tuned:
  ppo:
    cpu: {total_steps: 3_000_000}
