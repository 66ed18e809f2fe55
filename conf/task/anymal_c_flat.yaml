defaults: [velocity, _self_]

name: anymal_c_flat
robot: {source: anymal_c}

rewards:
  swing: {longest: 0.4}
  idle_feet: {longest: 0.7}
