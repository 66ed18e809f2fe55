# The Go2 walks on flat ground.
defaults: [velocity, _self_]

name: go2_flat
robot: {source: go2}
