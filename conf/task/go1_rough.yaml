# The Go1 walks on rough ground.
defaults: [velocity, rough, _self_]

name: go1_rough
robot: {source: go1}
terrain:  # to the scale of a robot that stands 0.3 m high
  step_height: [0.02, 0.14]
  obstacle_height: [0.02, 0.14]
  roughness: 0.03
observations:
  policy:
    height_scan: {spacing: 0.1}
  critic:
    height_scan: {spacing: 0.1}
