# Franka Emika Panda: 17.5 kg, 7 joints and a gripper whose second finger mimics the first.
version: 2
pose: {joint2: 0.0, joint4: -2.2, joint6: 2.2, joint7: 0.785, finger_joint1: 0.04} # rad, m
kp: {"joint[1-4]": 1500, "joint[5-7]": 300, finger_joint1: 1000} # N m / rad, N / m
kd: {"joint[1-4]": 100, "joint[5-7]": 15, finger_joint1: 50} # N m s / rad, N s / m
effort: {"joint[1-4]": 87, "joint[5-7]": 12, finger_joint1: 70} # N m, N
speed: {"joint[1-4]": 2.175, "joint[5-7]": 2.61, finger_joint1: 0.2} # rad/s, m/s
armature: 0.1 # kg m^2, kg
