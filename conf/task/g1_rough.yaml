# The G1 walks on rough ground.
defaults: [g1_flat, rough, _self_]

name: g1_rough
terrain:
  step_height: [0.02, 0.16]
  obstacle_height: [0.02, 0.14]
  roughness: 0.03
commands:
  forward: [-0.5, 1.0]
observations:
  policy:
    height_scan: {spacing: 0.1}
  critic:
    height_scan: {spacing: 0.1}
rewards:
  tilt: {weight: -6.0}
  pose: {weight: -0.1}
fall_penalty: 6.0
curriculum: {top_push: 0.35}

tuned:
  ppo:
    cpu: {total_steps: 16_000_000}
