version: 1
copies:
  task:
    robot:
      source: robot.mjz
      base: trunk
      joints: [FL_hip_joint, FL_thigh_joint, FL_shin_joint, FL_paw_joint, FR_hip_joint,
        FR_thigh_joint, FR_shin_joint, FR_paw_joint, RL_hip_joint, RL_thigh_joint,
        RL_shin_joint, RL_paw_joint, RR_hip_joint, RR_thigh_joint, RR_shin_joint,
        RR_paw_joint]
      feet: [FL_paw, FR_paw, RL_paw, RR_paw]
      pose: {FL_hip_joint: 0.0, FL_thigh_joint: 0.723, FL_shin_joint: -1.445, FR_hip_joint: 0.0,
        FR_thigh_joint: 0.723, FR_shin_joint: -1.445, RL_hip_joint: 0.0, RL_thigh_joint: 0.723,
        RL_shin_joint: -1.445, RR_hip_joint: 0.0, RR_thigh_joint: 0.723, RR_shin_joint: -1.445}
      kp: {FL_hip_joint: 31.0, FL_thigh_joint: 31.0, FL_shin_joint: 31.0, FR_hip_joint: 31.0,
        FR_thigh_joint: 31.0, FR_shin_joint: 31.0, RL_hip_joint: 31.0, RL_thigh_joint: 31.0,
        RL_shin_joint: 31.0, RR_hip_joint: 31.0, RR_thigh_joint: 31.0, RR_shin_joint: 31.0}
      kd: {FL_hip_joint: 0.66, FL_thigh_joint: 0.66, FL_shin_joint: 0.66, FL_paw_joint: 0.13,
        FR_hip_joint: 0.66, FR_thigh_joint: 0.66, FR_shin_joint: 0.66, FR_paw_joint: 0.13,
        RL_hip_joint: 0.66, RL_thigh_joint: 0.66, RL_shin_joint: 0.66, RL_paw_joint: 0.13,
        RR_hip_joint: 0.66, RR_thigh_joint: 0.66, RR_shin_joint: 0.66, RR_paw_joint: 0.13}
      effort: {FL_hip_joint: 30.0, FL_thigh_joint: 30.0, FL_shin_joint: 30.0, FL_paw_joint: 10.0,
        FR_hip_joint: 30.0, FR_thigh_joint: 30.0, FR_shin_joint: 30.0, FR_paw_joint: 10.0,
        RL_hip_joint: 30.0, RL_thigh_joint: 30.0, RL_shin_joint: 30.0, RL_paw_joint: 10.0,
        RR_hip_joint: 30.0, RR_thigh_joint: 30.0, RR_shin_joint: 30.0, RR_paw_joint: 10.0}
      armature: {FL_hip_joint: 0.012, FL_thigh_joint: 0.012, FL_shin_joint: 0.012,
        FL_paw_joint: 0.00065, FR_hip_joint: 0.012, FR_thigh_joint: 0.012, FR_shin_joint: 0.012,
        FR_paw_joint: 0.00065, RL_hip_joint: 0.012, RL_thigh_joint: 0.012, RL_shin_joint: 0.012,
        RL_paw_joint: 0.00065, RR_hip_joint: 0.012, RR_thigh_joint: 0.012, RR_shin_joint: 0.012,
        RR_paw_joint: 0.00065}
      action_scale: {FL_hip_joint: 0.25, FL_thigh_joint: 0.25, FL_shin_joint: 0.25,
        FL_paw_joint: 10.0, FR_hip_joint: 0.25, FR_thigh_joint: 0.25, FR_shin_joint: 0.25,
        FR_paw_joint: 10.0, RL_hip_joint: 0.25, RL_thigh_joint: 0.25, RL_shin_joint: 0.25,
        RL_paw_joint: 10.0, RR_hip_joint: 0.25, RR_thigh_joint: 0.25, RR_shin_joint: 0.25,
        RR_paw_joint: 10.0}
      fall_bodies: [trunk]
      max_tilt: 1.0
      min_height: 0.175
      mesh_scale: 1.0
      packages: {}
      self_collision: true
      exact: false
      objects: []
      floating: null
      tip: null
      wheels: [FL_paw_joint, FR_paw_joint, RL_paw_joint, RR_paw_joint]
      up: z
      forward: x
      origin: [0.0, 0.0, 0.0]
      visuals: true
      version: 2
  algo: {}
terms: {}
