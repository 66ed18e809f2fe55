# Gymnasium's CartPole-v1.
name: cartpole
kind: cartpole
episode_steps: 500

own_actuators: true
physics: false  # the action term has Gymnasium's equations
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

tuned:
  ppo:
    # Once no episode fails, the gradient is noise. Muon's steps stay large, and may undo the policy.
    all: {total_steps: 200_000, optimizer: adam}
