defaults: [velocity, _self_]

name: anymal_c_flat
robot: {source: anymal_c}

rewards:
  swing: {longest: 0.4}
  idle_feet: {longest: 0.7}

tuned:
  ppo:
    cpu: {init_std: 0.5, total_steps: 5_000_000}
    cuda: {init_std: 0.5}
