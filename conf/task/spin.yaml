# Any hand (robot=...) lies palm up, and spins an object about the vertical.
name: spin
kind: hand
robot:
  source: leap  # set another with robot=...; docs/hands.md has the keys
objects:
  object: {shape: box, friction: 0.6}  # its size, mass and place are fitted to the hand

timestep: 0.01
substeps: 5
episode_seconds: 20
contacts: false

actions:
  fingers: {func: joint_position}
reset: {joint_pos: 0.05}
events:
  place_object: {when: reset}

observations:
  policy:
    joint_pos: {}
    joint_vel: {scale: 0.1}
    last_action: {}
    object_position: {frame: cradle}
    object_velocity: {frame: cradle}
    object_orientation: {frame: cradle}
    cube_orientation: {}
    beat: {frequency: 2.0}  # Hz

rewards:  # per second
  spinning: {weight: 3.0, speed: 1.5}  # rad/s; negative is clockwise
  alive: {weight: 1.0}
  off_cradle: {weight: -1.0}
  action_rate: {weight: -0.02}
  # 10 for a drop. It grows as training goes on, or the hand would learn to keep still.
  dropped: {weight: {seconds: [40, 200], values: [-40, -200]}}

terminations:
  dropped: {}
metrics:
  spin_rate: {}

tuned:
  ppo:
    all:
      gamma: 0.95
      lam: 0.8
      steps_per_env: 16
      epochs: 4
      learning_rate: 1.5e-3
      init_std: 0.25
      entropy_coef: 0.0  # a policy that keeps its noise comes to rely on it
    cpu: {num_envs: 256, total_steps: 2_500_000, hidden_dims: [128, 128]}
    cuda: {num_envs: 4096, total_steps: 30_000_000, hidden_dims: [256, 128, 64]}
