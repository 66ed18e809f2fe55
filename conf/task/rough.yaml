# Rough terrain, noise and randomisation. It goes after a flat task in a `defaults` list.
name: rough

terrain:  # lengths in m; levels run along x and columns along y
  levels: 10
  columns: 20
  tile_size: 8.0
  cell_size: 0.1
  border: 20.0
  platform: 3.0  # the flat square at a tile's centre
  shares: {slopes: 0.1, rough_slopes: 0.1, stairs_up: 0.35, stairs_down: 0.25, obstacles: 0.2,
    box_stairs_up: 0, box_stairs_down: 0, gaps: 0, beams: 0, stepping_stones: 0}
  difficulty: [0.0, 0.9]  # of the first level and the last
  slope: [0.0, 0.4]  # this and the next two: at difficulty 0 and 1
  step_height: [0.05, 0.23]
  obstacle_height: [0.05, 0.25]
  step_width: 0.3
  roughness: 0.05
  gap_width: [0.1, 0.6]  # this and the next three: at difficulty 0 and 1, in whole cells
  beam_width: [0.8, 0.2]
  stone_size: [0.8, 0.3]
  stone_gap: [0.1, 0.3]
  pit_depth: 1.0  # under tiles of boxes
  file: null  # your own PNG or .npy height map, in place of the tiles
  file_scale: 1.0  # the height of white, or of 1 in a .npy file
curriculum: {start_level: 1, slow_commands: 0.15, top_speed: null, top_push: null}

commands: {seconds: 10, heading: true, standing: 0.02}
reset: {spread: 0.5}

observations:
  policy:
    base_lin_vel: {noise: 0.1}
    base_ang_vel: {noise: 0.2}
    gravity: {noise: 0.05}
    joint_pos: {noise: 0.01}
    joint_vel: {noise: 1.0}
    height_scan: {points: [11, 7], spacing: 0.15, scale: 5.0, noise: 0.02}
  critic:  # privileged: no noise, and the feet's state
    base_lin_vel: {}
    base_ang_vel: {}
    gravity: {}
    command: {}
    joint_pos: {}
    joint_vel: {scale: 0.1}
    last_action: {}
    foot_contact: {}
    air_time: {}
    height_scan: {points: [11, 7], spacing: 0.15, scale: 5.0}

rewards:  # the costs are higher here, and would often leave nothing above the clip at zero
  track_lin_vel: {weight: 2.5}
  track_yaw_vel: {weight: 1.0}
  alive: {weight: 0.5}
  vertical_speed: {weight: -0.5}
  roll_pitch_rate: {weight: -0.05}  # most falls are rolls to the side
  tilt: {weight: -0.5}
  height_error: {weight: -0.5}
  stride: {overshoot: 0.3}  # a stair needs a higher step
  # A small cost for shuffling, as a quick step may save it from a fall.
  short_swing: {weight: {seconds: [0, 23.5], values: [0, -0.7]}}
  idle_feet: {weight: -0.5}
  stumble: {weight: -0.25}

randomize:
  friction: [0.5, 1.25]
  link_mass: [0.9, 1.1]
  push_speed: 0.5

tuned:
  ppo:
    all: {command_gain: 3, entropy_coef: 0.01, lam: 0.9, steps_per_env: 24}
    cpu:
      total_steps: 20_000_000
      hidden_dims: [128, 64, 64]
      gamma: 0.98
    cuda:
      total_steps: 150_000_000
      hidden_dims: [512, 256, 128]
      entropy_coef: 0.005
      gamma: 0.99
