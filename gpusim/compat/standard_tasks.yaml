# The terms of the tasks that the first release stored by their `kind` alone. Never change them.
ant:
  robot: {source: 'gymnasium:ant.xml'}
  own_actuators: true
  substeps: 5
  contacts: false
  report: [xpos, cfrc_ext]
  episode_steps: 1000
  actions:
    motors: {func: control}
  reset: null
  events:
    state_noise: {when: reset, pos: 0.1, vel: 0.1, normal_vel: true}
  observations:
    policy:
      qpos: {skip: 2}
      qvel: {}
      forces: {func: reported, field: cfrc_ext, skip: 1, limit: 1.0}
  reward_per_second: false
  rewards:
    forward_speed: {weight: 1.0}
    alive: {weight: 1.0}
    action_size: {weight: -0.5}
    contact_cost: {weight: -0.0005, limit: 1.0}
  terminations:
    height_outside:
      range: [0.2, 1.0]
  metrics:
    forward_speed: {}
humanoid:
  robot: {source: 'gymnasium:humanoid.xml'}
  own_actuators: true
  substeps: 5
  contacts: false
  report: [xipos, cinert, cvel, qfrc_actuator, cfrc_ext]
  episode_steps: 1000
  actions:
    motors: {func: control}
  reset: null
  events:
    state_noise: {when: reset, pos: 0.01, vel: 0.01}
  observations:
    policy:
      qpos: {skip: 2}
      qvel: {}
      inertias: {func: reported, field: cinert, skip: 1}
      velocities: {func: reported, field: cvel, skip: 1}
      torques: {func: reported, field: qfrc_actuator, skip: 6}
      forces: {func: reported, field: cfrc_ext, skip: 1}
  reward_per_second: false
  rewards:
    forward_speed: {weight: 1.25, of: com}
    alive: {weight: 5.0}
    action_size: {weight: -0.1}
    contact_cost: {weight: -5.0e-07, most: 20000000.0}
  terminations:
    height_outside:
      range: [1.0, 2.0]
  metrics:
    forward_speed: {of: com}
cartpole_pixels:
  episode_steps: 500
  own_actuators: true
  physics: false
  contacts: false
  actions:
    push_cart: {choices: 2}
  reset: null
  events:
    state_noise: {when: reset, pos: 0.05, vel: 0.05}
  reward_per_second: false
  rewards:
    constant: {weight: 1.0}
  terminations:
    cart_failed: {}

cartpole:
  own_actuators: true
  physics: false
  contacts: false
  actions:
    push_cart: {choices: 2}
  reset: null
  events:
    uniform_start: {pos: 0.05, vel: 0.05}
  observations:
    policy:
      cart_state: {}
  reward_per_second: false
  rewards:
    constant: {weight: 1.0}
  terminations:
    cart_failed: {}

pendulum:
  own_actuators: true
  physics: false
  contacts: false
  actions:
    swing_pendulum: {}
  reset: null
  events:
    uniform_start: {pos: 3.141592653589793, vel: 1.0}
  observations:
    policy:
      pendulum_state: {}
  reward_per_second: false
  rewards:
    pendulum_cost: {weight: -1.0}
