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
    cube_orientation: {}

rewards:  # per second
  spinning: {weight: 2.0, speed: 2.0}  # rad/s; negative is clockwise
  alive: {weight: 1.0}
  off_cradle: {weight: -1.0}
fall_penalty: 1.0

terminations:
  dropped: {}
metrics:
  spin_rate: {}

tuned:
  ppo:
    all: {gamma: 0.95, lam: 0.85, steps_per_env: 16}
    cpu: {num_envs: 256, total_steps: 1_500_000, hidden_dims: [128, 128]}
    cuda: {num_envs: 4096, total_steps: 30_000_000, hidden_dims: [256, 128, 64]}
