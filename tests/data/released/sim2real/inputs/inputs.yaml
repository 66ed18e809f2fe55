version: 1
copies:
  task:
    robot:
      source: robot.mjz
      base: base
      joints: [FL_hip_joint, FL_thigh_joint, FL_calf_joint, FR_hip_joint, FR_thigh_joint,
        FR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint, RR_hip_joint,
        RR_thigh_joint, RR_calf_joint]
      feet: [FL_foot, FR_foot, RL_foot, RR_foot]
      pose: {FL_hip_joint: 0.1, FL_thigh_joint: 0.8, FL_calf_joint: -1.5, FR_hip_joint: -0.1,
        FR_thigh_joint: 0.8, FR_calf_joint: -1.5, RL_hip_joint: 0.1, RL_thigh_joint: 1.0,
        RL_calf_joint: -1.5, RR_hip_joint: -0.1, RR_thigh_joint: 1.0, RR_calf_joint: -1.5}
      kp: {FL_hip_joint: 25.0, FL_thigh_joint: 25.0, FL_calf_joint: 25.0, FR_hip_joint: 25.0,
        FR_thigh_joint: 25.0, FR_calf_joint: 25.0, RL_hip_joint: 25.0, RL_thigh_joint: 25.0,
        RL_calf_joint: 25.0, RR_hip_joint: 25.0, RR_thigh_joint: 25.0, RR_calf_joint: 25.0}
      kd: {FL_hip_joint: 0.5, FL_thigh_joint: 0.5, FL_calf_joint: 0.5, FR_hip_joint: 0.5,
        FR_thigh_joint: 0.5, FR_calf_joint: 0.5, RL_hip_joint: 0.5, RL_thigh_joint: 0.5,
        RL_calf_joint: 0.5, RR_hip_joint: 0.5, RR_thigh_joint: 0.5, RR_calf_joint: 0.5}
      effort: {FL_hip_joint: 23.7, FL_thigh_joint: 23.7, FL_calf_joint: 35.55, FR_hip_joint: 23.7,
        FR_thigh_joint: 23.7, FR_calf_joint: 35.55, RL_hip_joint: 23.7, RL_thigh_joint: 23.7,
        RL_calf_joint: 35.55, RR_hip_joint: 23.7, RR_thigh_joint: 23.7, RR_calf_joint: 35.55}
      armature: {FL_hip_joint: 0.01, FL_thigh_joint: 0.01, FL_calf_joint: 0.01, FR_hip_joint: 0.01,
        FR_thigh_joint: 0.01, FR_calf_joint: 0.01, RL_hip_joint: 0.01, RL_thigh_joint: 0.01,
        RL_calf_joint: 0.01, RR_hip_joint: 0.01, RR_thigh_joint: 0.01, RR_calf_joint: 0.01}
      action_scale: {FL_hip_joint: 0.25, FL_thigh_joint: 0.25, FL_calf_joint: 0.25,
        FR_hip_joint: 0.25, FR_thigh_joint: 0.25, FR_calf_joint: 0.25, RL_hip_joint: 0.25,
        RL_thigh_joint: 0.25, RL_calf_joint: 0.25, RR_hip_joint: 0.25, RR_thigh_joint: 0.25,
        RR_calf_joint: 0.25}
      fall_bodies: [base]
      max_tilt: 1.0
      min_height: 0.15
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
  algo: {}
terms: {}
