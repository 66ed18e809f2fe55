# The G1 walks on flat ground.
defaults: [biped, _self_]

name: g1_flat
robot: {source: g1}
