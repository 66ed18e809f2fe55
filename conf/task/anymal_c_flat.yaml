defaults: [velocity, _self_]

name: anymal_c_flat
robot: {source: anymal_c}

tuned:
  ppo:
    cpu: {total_steps: 4_000_000}
