# CartPole-v1 from images alone.
name: cartpole_pixels
kind: cartpole_pixels
episode_steps: 500
state_for_critic: false  # true adds the state as the group "critic", which the policy never sees

own_actuators: true
physics: false  # push_cart has Gymnasium's equations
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

cameras:
  policy:
    body: cart
    pos: [0, -4, 0.5]
    look_at: [0, 0, 0.5]
    fov: 18.5
    width: 84
    height: 84
    outputs: [grey]
    frames: 4
    blank: false

tuned:
  ppo:
    all:
      total_steps: 200_000
      cnn: [[16, 6, 6], [32, 2, 2]]
      hidden_dims: [128]
      activation: relu
      steps_per_env: 32
      epochs: 3
      minibatches: 8
      optimizer: adam
      desired_kl: 0.03
      clip_values: true
      max_grad_norm: 1.0
      precision: auto
  dqn:
    all:
      total_steps: 150_000
      cnn: [[16, 6, 6], [32, 2, 2]]
      hidden_dims: [128]
      batch_size: 64
      learning_rate: 0.001
      precision: auto
      replay_size: 100_000
