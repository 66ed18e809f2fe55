defaults: [velocity, _self_]

name: go1_flat
robot: {source: go1}

tuned:
  ppo:  # a short horizon learns faster here, but gives heavier robots a worse gait
    cpu: {gamma: 0.96, lam: 0.85, steps_per_env: 16, total_steps: 2_000_000}
