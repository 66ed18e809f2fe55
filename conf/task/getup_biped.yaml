# `getup` for a humanoid, which has further to rise, and must balance once it is up.
defaults: [getup, _self_]

name: getup_biped

actions:
  legs: {pull: 0.3, most: 100}  # with a limit on the pull, it learns to tie itself in knots
reset: {joint_pos: 0.3}
events:
  fallen: {on_back: 0.4, standing: 0.15}
  try_again: {share: 0.0}
  harness: {ease: 0.06, setback: 0.06}

observations:
  critic:
    base_lin_vel: {}
    base_ang_vel: {}
    gravity: {}
    base_height: {}
    joint_pos: {}
    joint_vel: {scale: 0.1}
    harness_lift: {}

rewards:
  upright: {weight: 1.0}
  rising: {weight: 5.0, share: 0.98}
  on_feet: {weight: 2.0}
  standing_pose: {weight: 0.0, sigma: 0.15}  # it comes with the costs, or it would pay for sitting
  raised_pose: {weight: 6.0}
  pitch: null
  joint_limits: {weight: -0.2}

curriculum:
  raise_costs:
    above: 0.7
    weights:
      overspeed: -0.4
      roll_pitch_rate: -1.0
      action_rate: -0.08
      effort: -0.5
      joint_limits: -4.0
      standing_pose: 12.0  # with less, it stays with its feet wide apart

tuned:
  ppo:
    all: {entropy_coef: 0.003}
    cpu: {total_steps: 10_000_000, hidden_dims: [256, 128]}
