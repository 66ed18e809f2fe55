defaults: [biped, hardware, _self_]

name: sim2real_biped
randomize:
  payload: [-0.05, 0.1]
  push_speed: {values: [0.1, 0.5]}

tuned:
  ppo:
    cpu: {total_steps: 12_000_000}
