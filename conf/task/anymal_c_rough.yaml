# The ANYmal C walks on rough ground.
defaults: [anymal_c_flat, rough, _self_]

name: anymal_c_rough
randomize:
  base_mass: [-5, 5]
  push_speed: 1.0
