# Any legged robot follows velocity commands on flat ground. The other tasks build on this one.
name: velocity
kind: legged  # prepares the robot for walking; generic takes it as it is
robot:
  source: null  # set it with robot=...; the other keys are those of a robot.yaml

timestep: null  # s; null keeps the model's
substeps: null  # time steps per control step; null comes closest to 50 Hz
iterations: null  # of the solver; null keeps the model's
episode_seconds: 20

actions: {}  # by joint group; none gives position targets for all driven joints
actuators: {}  # models that run at every substep: delay, dc_motor, network
events: {}  # terms that change the state: at start-up, after a reset, or every few seconds

commands:  # the velocity command; further entries are command terms
  forward: [-1, 1]  # m/s
  sideways: [-1, 1]  # m/s
  yaw_rate: [-1, 1]  # rad/s
  seconds: 5  # between draws
  standing: 0.0  # the share of draws that are zero
  heading: false  # true draws a heading, and steers the yaw rate towards it

reset:  # each is the half-width of a uniform disturbance
  joint_pos: 0.1  # rad
  base_vel: 0.3  # m/s and rad/s
  spread: 0.0  # m

observations:  # a term takes `scale`, and `noise`: a uniform half-width, before scaling
  policy:
    base_lin_vel: {}
    base_ang_vel: {}
    gravity: {}
    command: {}
    joint_pos: {}
    joint_vel: {scale: 0.1}
    last_action: {}
blind: false  # true leaves out of the policy's group what depends on the base's position or velocity
history: {}  # frames per group, such as {policy: 5}
cameras: {}  # each gives an observation group of images; go1_depth.yaml has the keys

rewards:  # per second; tracking must outweigh the costs from the start, or the clip hides all
  track_lin_vel: {weight: 2.0, sigma: 0.25, relative: 0.2}
  track_yaw_vel: {weight: 1.0}
  tilt: {weight: -3.0}
  height_error: {weight: -1.5}
  effort: {weight: -0.1}
  action_rate: {weight: -0.01}
  pose: {weight: -0.1}
  collision: {weight: -1.0}
  stride: {weight: 4.0, height: 0.21}
  rhythm: {weight: -1.0}
  # This grows as training starts, or the robot would learn to stand and never to step.
  # More for standing, and a policy may stand through a slow command; less, and it steps in place.
  stand_still: {weight: {seconds: [8, 31], values: [0, 2.8]}}
  idle_feet: {weight: -1.5}  # with less, a tall robot follows a slow command with rare, long steps
  on_wheels: {weight: 1.0}  # with more, it may never lift a wheel to step sideways
clip_reward: true  # at zero, so that falling never pays
fall_penalty: 6.0  # once, after the clip

terminations:
  body_contact: {against: ground}
  tilted: {}
  low: {}

metrics:
  lin_vel_error: {}
  yaw_vel_error: {}
  non_foot_contact: {}
  all_feet_step: {}

randomize:  # each is [low, high], or null for the model's value
  # Drawn once per env:
  link_mass: null  # factor, per body
  base_mass: null  # kg added
  payload: null  # the same, as a share of the robot's mass; base_mass takes its place
  com: null  # m added to the base's centre of mass, per axis
  armature: null  # factor, per joint
  # Drawn at every reset:
  friction: null  # coefficient
  kp: null  # factor, per joint
  kd: null  # factor, per joint
  motor_strength: null  # factor on the torque and its limit, per joint
  joint_friction: null  # N m, per joint
  encoder_offset: null  # rad, per joint
  latency: null  # control steps
  # At random times:
  push_speed: null  # the most m/s that a push adds along x and y (one number)
  push_seconds: 15  # the mean time between pushes

motor: null  # a DC motor's limit: {no_load_speed: rad/s, stall_torque: N m}

terrain: null  # flat; rough.yaml has the keys
curriculum:  # for training, and left out of an evaluation; further entries are curriculum terms
  enabled: true  # false spreads the envs over all levels, and keeps the commands uniform
  slow_commands: 0.25  # the share of commands that are scaled down
  zero_commands: 0.15  # and the share that are scaled to nothing, where their ranges allow it
  fast_commands: 0.15  # and the share that approach top_speed
  # Once the robot has a gait, its commands and pushes grow as far as it succeeds, up to these.
  # They are in sqrt(g L) for a robot that stands L high, which is 1.7 m/s for the Go1.
  top_speed: 1.75  # null keeps the commands within their ranges
  top_push: 2.25  # null leaves only the pushes of `randomize`
  start_level: null  # the highest level of terrain that envs start on; null is the last

fuse: true  # trace the terms into kernels; false calls them at every step, to debug
nconmax: null  # backend=fused or mjwarp: room for contacts, per env
njmax: null  # backend=mjwarp: room for constraint rows, per env

tuned:  # what `gpusim train` takes for the keys that you don't set, by algorithm and device
  ppo:
    all:
      gamma: 0.97
      lam: 0.85
      steps_per_env: 16
      entropy_coef: 0.006
      command_gain: 10  # so that the policy tells a slow command from none
      epochs: 2
      learning_rate: 0.003
      init_std: 0.5
      normalize_rewards: false
      precision: auto
    cpu:
      num_envs: 512
      total_steps: 8_000_000
      hidden_dims: [128, 64, 32]
      muon_gain: 3.3
    cuda: {num_envs: 4096, total_steps: 60_000_000, hidden_dims: [256, 128, 64]}
  sac:
    all:
      gamma: 0.95
      tau: 0.05
      activation: swish
      precision: auto
      action_limit: 2.5
      init_std: 0.2
      target_std: 0.1
      alpha: 0.0005  # with more noise, the rewards are all clipped to zero
    cpu:
      num_envs: 512
      total_steps: 2_000_000
      hidden_dims: [128, 64]
      critic_bins: 31
      steps_per_env: 2
      gradient_steps: 8
      batch_size: 512
      gamma: 0.96
      optimizer: muon
      learning_rate: 0.002
      final_rate: 0.1
      action_limit: 2
      init_std: 0.25
      target_std: 0.12
      warmup_steps: 10_000
      replay_size: 200_000
    cuda:
      num_envs: 1024
      total_steps: 20_000_000
      hidden_dims: [512, 256, 128]
      batch_size: 4096
      warmup_steps: 50_000
      replay_size: 4_000_000
  distill:
    cuda: {num_envs: 4096, total_steps: 30_000_000}
