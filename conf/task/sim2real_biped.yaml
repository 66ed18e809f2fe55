# Blind walking for hardware, for any biped.
defaults: [biped, hardware, _self_]

name: sim2real_biped
curriculum: {top_speed: 0.4, top_push: 0.4}
randomize:
  payload: [-0.05, 0.1]
  push_speed: {values: [0.1, 0.5]}
