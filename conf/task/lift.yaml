# Any arm with a gripper (robot=...) picks an object up, and holds it at a target.
name: lift
kind: gripper
robot:
  source: panda  # set another with robot=...; docs/manipulation.md has the keys
objects:
  object: {shape: box, friction: 1.0}  # its size and place are fitted to the arm

timestep: 0.002  # as most arms' files have. At 5 ms their stiff servos shake the object loose
substeps: 25
episode_seconds: 3

actions:
  arm: {func: tip_position_yaw}
  gripper: {scale: 3}  # so that most actions open it fully, or squeeze
commands:
  target: {func: point_in_workspace}
reset: {joint_pos: 0.1}
randomize:
  object_size: [0.85, 1.15]  # a factor
  object_friction: [0.6, 1.2]
events:
  require_graspable: {}
  place_in_workspace: {}

observations:
  policy:
    joint_pos: {}
    gripper_opening: {}
    to_gripper: {func: object_direction, to: grasp_point, sigma: 0.05}
    in_gripper: {func: object_position, frame: grasp_point}
    object_heading: {}
    to_target: {func: object_direction, to: target, sigma: 0.08}
    last_action: {}

rewards:  # per second
  reach: {func: jaws_near, weight: 1.0, sigma: 0.2}
  reach_closely: {func: jaws_near, weight: 1.0, sigma: 0.04}
  jaws_approach: {weight: 8.0}
  jaws_aligned: {weight: 1.0}
  grasped: {weight: 0.5}
  object_raised: {weight: 1.5}
  progress: {func: object_approach, weight: 15.0, to: target}
  carry: {func: carried_near, weight: 2.0, sigma: 0.25}
  carry_closely: {func: carried_near, weight: 2.0, sigma: 0.05}
  collision: {weight: -0.75, against: ground}
  action_size: {weight: -0.01}
  action_rate: {weight: -0.05}

metrics:
  success: {func: held_at_target, when: end}
  lifted: {when: end}
  grasped: {}

tuned:
  ppo:
    all: {gamma: 0.95, lam: 0.8, steps_per_env: 24, epochs: 5, learning_rate: 0.003, entropy_coef: 0.01}
    cpu: {num_envs: 128, total_steps: 500_000, hidden_dims: [128, 64]}
    cuda: {num_envs: 4096, total_steps: 15_000_000}
