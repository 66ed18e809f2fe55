defaults: [velocity, _self_]

name: go2_flat
robot: {source: go2}
