# Gymnasium's Pendulum-v1.
name: pendulum
kind: pendulum
episode_steps: 200

own_actuators: true
physics: false  # the action term has Gymnasium's equations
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

tuned:
  ppo:
    all: {gamma: 0.95, total_steps: 500_000}
  sac:
    all: {num_envs: 16, total_steps: 40_000, hidden_dims: [64, 64], gamma: 0.98}
