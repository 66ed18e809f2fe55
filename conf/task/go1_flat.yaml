defaults: [velocity, _self_]

name: go1_flat
robot: {source: go1}
