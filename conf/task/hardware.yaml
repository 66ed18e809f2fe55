# What a policy needs to work on a real robot. It goes last in a `defaults` list.
name: hardware

blind: true
observations:
  policy:
    base_ang_vel: {noise: 0.2}
    gravity: {noise: 0.05}
    joint_pos: {noise: 0.01}
    joint_vel: {noise: 1.0}
  critic:  # privileged: no noise, the base's velocity and height, and the feet's state
    base_lin_vel: {}
    base_ang_vel: {}
    gravity: {}
    command: {}
    joint_pos: {}
    joint_vel: {scale: 0.1}
    last_action: {}
    base_height: {}
    foot_contact: {}
    air_time: {}
    contact_time: {}
history: {policy: 3}

rewards:
  track_lin_vel: {weight: 2.5, sigma: 0.3}  # a blind policy is less sure of its speed
  action_smoothness: {weight: {seconds: [39, 117], values: [0, -0.005]}}
  # Without this, a blind robot takes four steps a second. Before it has a gait, the cost would
  # hide all rewards.
  short_swing: {weight: {seconds: [39, 156], values: [0, -2.0]}}
  joint_limits: {weight: -1.0}

actuators:
  dc_motor: {}  # torque falls to zero at each joint's speed limit: its file's, or robot.speed

curriculum: {top_speed: 0.9, top_push: 1.4}

randomize:
  link_mass: [0.9, 1.1]
  payload: [-0.05, 0.25]
  com: [-0.02, 0.02]
  friction: [0.3, 1.25]
  kp: [0.9, 1.1]
  kd: [0.8, 1.2]
  motor_strength: [0.75, 1.15]
  encoder_offset: [-0.02, 0.02]
  latency: [0, 1]
  fitted: [-1, 1]  # what `gpusim fit` measured varies by its uncertainty; its delay replaces latency
  push_speed: {seconds: [39, 117], values: [0.3, 1.0]}
  push_seconds: 8
