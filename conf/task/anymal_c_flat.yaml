defaults: [velocity, _self_]

name: anymal_c_flat
robot: {source: anymal_c}
