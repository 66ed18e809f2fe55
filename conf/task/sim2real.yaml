# Blind walking for hardware, for any legged robot. hardware.yaml has the keys.
defaults: [velocity, hardware, _self_]

name: sim2real

rewards:  # noise raises the costs, which would often leave nothing above the clip at zero
  track_lin_vel: {weight: 3.0}
  alive: {weight: 0.5}
  vertical_speed: {weight: -1.0}
  roll_pitch_rate: {weight: -0.05}
  short_swing: {weight: {values: [0, -1.2]}}
  stand_still: {weight: {values: [0, 5.0]}}
  idle_feet: {weight: -0.5}
fall_penalty: 8.0

tuned:
  ppo:
    all: {gamma: 0.98, lam: 0.9, steps_per_env: 24, entropy_coef: 0.008, command_gain: 5}
    cpu: {total_steps: 20_000_000}
    cuda: {total_steps: 100_000_000}
