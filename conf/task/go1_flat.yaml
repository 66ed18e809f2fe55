# The Go1 walks on flat ground.
defaults: [velocity, _self_]

name: go1_flat
robot: {source: go1}
