defaults: [go1_flat]

commands:
  height: {func: uniform, range: [0.27, 0.3], seconds: 5}
observations:
  policy:
    height_command: {func: command, name: height}
rewards:
  height_error: null
  follow: {func: duck_terms.height_gap, weight: -3}
  tilt: {weight: {steps: [0, 1e3], values: [0, -5]}}
metrics:
  height_gap: {func: duck_terms.height_gap}
curriculum:
  widen: {func: duck_terms.widen}
randomize: {friction: [0.6, 1.0], base_mass: [0, 1], latency: [0, 2], push_speed: 0.2}
motor: {no_load_speed: 25, stall_torque: 30}
