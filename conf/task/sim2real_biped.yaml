# Blind walking for hardware, for any biped.
defaults: [biped, hardware, _self_]

name: sim2real_biped
curriculum: {slow_commands: 0.2, fast_commands: 0.15, top_speed: 0.4, top_push: 0.4}
rewards:
  # Stepping in place is its safest way to stay up, so standing pays much more once it can walk.
  # Tracking grows too, or it would stand through slow commands.
  stand_still: {weight: {seconds: [20, 60, 450, 600], values: [0, 8.0, 8.0, 18.0]}}
  track_lin_vel: {weight: {seconds: [300, 450], values: [3.5, 6.0]}, sigma: 0.22, relative: 0.2}
  track_yaw_vel: {weight: {seconds: [300, 450], values: [3.0, 6.5]}, smoothing: 0.035}
  stride: {weight: {seconds: [250, 450], values: [24.0, 9.0]}}
  rhythm: {weight: {seconds: [250, 450], values: [-8.0, -3.0]}}  # with stride, or hopping would pay
  action_rate: {weight: {values: [-0.01, -0.04]}}
  pose: null
  vertical_speed: null
fall_penalty: 14.0

# Left to itself, a blind biped keeps its balance by shuffling. So it learns to stride while a
# harness carries some of its weight, and the randomisation widens once that has let go.
events:
  harness: {lift: {seconds: [90, 300], values: [0.4, 0]}, ease: 0}
evaluation:
  events:
    harness: {lift: 0}
randomize:
  payload: [-0.05, 0.1]
  friction: {seconds: [300, 450], values: [[0.8, 1.25], [0.3, 1.25]]}
  motor_strength: {seconds: [300, 450], values: [[1, 1], [0.75, 1.15]]}
  encoder_offset: {seconds: [300, 450], values: [[0, 0], [-0.02, 0.02]]}
  latency: {seconds: [300, 450], values: [[0, 0], [0, 1]]}
  push_speed: {seconds: [300, 450], values: [0, 0.5]}

tuned:
  ppo:
    all: {init_std: 0.35, entropy_coef: 0.0018}
    cpu: {total_steps: 26_000_000}
