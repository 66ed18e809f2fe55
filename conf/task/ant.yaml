# Gymnasium's Ant-v5, from the model file in its package.
name: ant
kind: ant
robot: {source: "gymnasium:ant.xml"}
own_actuators: true
substeps: 5
contacts: false
report: [xpos, cfrc_ext]
episode_steps: 1000

actions:
  motors: {func: control}
reset: null
events:
  state_noise: {when: reset, pos: 0.1, vel: 0.1, normal_vel: true}
observations:
  policy:
    qpos: {skip: 2}
    qvel: {}
    forces: {func: reported, field: cfrc_ext, skip: 1, limit: 1.0}
reward_per_second: false
rewards:
  forward_speed: {weight: 1.0}
  alive: {weight: 1.0}
  action_size: {weight: -0.5}
  contact_cost: {weight: -5.0e-4, limit: 1.0}
terminations:
  height_outside: {range: [0.2, 1.0]}
metrics:
  forward_speed: {}
