# The critic sees the terrain, and the policy feels its way over it.
defaults: [velocity, rough, hardware, _self_]

name: sim2real_rough
curriculum: {top_speed: null, top_push: 1.0}
rewards:
  short_swing: {weight: {values: [0, -0.7]}}
terrain:  # what a blind robot that stands 0.3 m high can cross
  step_height: [0.02, 0.1]
  obstacle_height: [0.02, 0.1]
  roughness: 0.03
