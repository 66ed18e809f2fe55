defaults: [biped, _self_]

name: g1_flat
robot: {source: g1}
