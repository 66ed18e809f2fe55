# CartPole-v1 from images alone. go1_depth.yaml explains a camera's keys.
name: cartpole_pixels
kind: cartpole_pixels
episode_steps: 500
state_for_critic: false  # true adds the state as the group "critic", which the policy never sees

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
