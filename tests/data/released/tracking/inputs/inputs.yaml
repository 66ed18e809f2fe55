version: 1
copies:
  task:
    robot:
      source: robot.mjz
      base: pelvis
      joints: [left_hip_pitch_joint, left_hip_roll_joint, left_hip_yaw_joint, left_knee_joint,
        left_ankle_pitch_joint, left_ankle_roll_joint, right_hip_pitch_joint, right_hip_roll_joint,
        right_hip_yaw_joint, right_knee_joint, right_ankle_pitch_joint, right_ankle_roll_joint]
      feet: [left_foot, right_foot]
      pose: {left_hip_pitch_joint: -0.1, left_hip_roll_joint: 0.0, left_hip_yaw_joint: 0.0,
        left_knee_joint: 0.3, left_ankle_pitch_joint: -0.2, left_ankle_roll_joint: 0.0,
        right_hip_pitch_joint: -0.1, right_hip_roll_joint: 0.0, right_hip_yaw_joint: 0.0,
        right_knee_joint: 0.3, right_ankle_pitch_joint: -0.2, right_ankle_roll_joint: 0.0}
      kp: {left_hip_pitch_joint: 100.0, left_hip_roll_joint: 100.0, left_hip_yaw_joint: 100.0,
        left_knee_joint: 150.0, left_ankle_pitch_joint: 40.0, left_ankle_roll_joint: 40.0,
        right_hip_pitch_joint: 100.0, right_hip_roll_joint: 100.0, right_hip_yaw_joint: 100.0,
        right_knee_joint: 150.0, right_ankle_pitch_joint: 40.0, right_ankle_roll_joint: 40.0}
      kd: {left_hip_pitch_joint: 2.0, left_hip_roll_joint: 2.0, left_hip_yaw_joint: 2.0,
        left_knee_joint: 4.0, left_ankle_pitch_joint: 2.0, left_ankle_roll_joint: 2.0,
        right_hip_pitch_joint: 2.0, right_hip_roll_joint: 2.0, right_hip_yaw_joint: 2.0,
        right_knee_joint: 4.0, right_ankle_pitch_joint: 2.0, right_ankle_roll_joint: 2.0}
      effort: {left_hip_pitch_joint: 88.0, left_hip_roll_joint: 139.0, left_hip_yaw_joint: 88.0,
        left_knee_joint: 139.0, left_ankle_pitch_joint: 50.0, left_ankle_roll_joint: 50.0,
        right_hip_pitch_joint: 88.0, right_hip_roll_joint: 139.0, right_hip_yaw_joint: 88.0,
        right_knee_joint: 139.0, right_ankle_pitch_joint: 50.0, right_ankle_roll_joint: 50.0}
      armature: {left_hip_pitch_joint: 0.01, left_hip_roll_joint: 0.01, left_hip_yaw_joint: 0.01,
        left_knee_joint: 0.01, left_ankle_pitch_joint: 0.01, left_ankle_roll_joint: 0.01,
        right_hip_pitch_joint: 0.01, right_hip_roll_joint: 0.01, right_hip_yaw_joint: 0.01,
        right_knee_joint: 0.01, right_ankle_pitch_joint: 0.01, right_ankle_roll_joint: 0.01}
      action_scale: {left_hip_pitch_joint: 0.25, left_hip_roll_joint: 0.25, left_hip_yaw_joint: 0.25,
        left_knee_joint: 0.25, left_ankle_pitch_joint: 0.25, left_ankle_roll_joint: 0.25,
        right_hip_pitch_joint: 0.25, right_hip_roll_joint: 0.25, right_hip_yaw_joint: 0.25,
        right_knee_joint: 0.25, right_ankle_pitch_joint: 0.25, right_ankle_roll_joint: 0.25}
      fall_bodies: [pelvis, torso]
      max_tilt: 0.8
      min_height: 0.5
      mesh_scale: 1.0
      packages: {}
      self_collision: true
      exact: false
      objects: []
      floating: null
      tip: null
      wheels: []
      up: z
      forward: x
      origin: [0.0, 0.0, 0.0]
      visuals: true
      version: 2
    motion: motions
  algo: {}
terms: {}
