# The ANYmal C walks on flat ground.
defaults: [velocity, _self_]

name: anymal_c_flat
robot: {source: anymal_c}
