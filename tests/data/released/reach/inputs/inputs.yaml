version: 1
copies:
  task:
    robot:
      source: robot.mjz
      base: turret
      joints: [yaw, shoulder, elbow]
      feet: null
      pose: {yaw: 0.0, shoulder: 0.0, elbow: 0.0}
      kp: {yaw: 89.0, shoulder: 82.0, elbow: 21.0}
      kd: {yaw: 7.3, shoulder: 6.9, elbow: 0.89}
      effort: {yaw: 12.0, shoulder: 12.0, elbow: 12.0}
      armature: {yaw: 0.02, shoulder: 0.02, elbow: 0.02}
      action_scale: {yaw: 0.5, shoulder: 0.5, elbow: 0.5}
      fall_bodies: null
      max_tilt: null
      min_height: null
      mesh_scale: 1.0
      packages: {}
      self_collision: true
      exact: false
      objects: []
      floating: false
      tip: null
      wheels: null
      up: null
      forward: null
      origin: null
      visuals: true
      version: 2
  algo: {}
terms: {}
