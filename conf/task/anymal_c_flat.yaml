defaults: [velocity, _self_]

name: anymal_c_flat
robot: {source: anymal_c}

rewards:
  air_time: {weight: 6.0, target: 0.3, longest: 0.45}
  idle_feet: {longest: 0.7}
