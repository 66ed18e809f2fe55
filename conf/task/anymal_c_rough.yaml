# The ANYmal C walks on rough ground.
defaults: [anymal_c_flat, rough, _self_]

name: anymal_c_rough
randomize:
  base_mass: [-5, 5]
  push_speed: 1.0
fall_penalty: 14.0  # its steps are the highest, and a fall is rare enough to be overlooked

tuned:
  ppo:
    cpu: {total_steps: 30_000_000, muon_gain: 2.5}
