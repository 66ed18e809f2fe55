# The LEAP hand: 0.75 kg, 16 joints. Its pose is fitted to the object.
version: 2
kp: 3 # N m / rad
kd: 0.01 # N m s / rad
armature: 0.0015 # kg m^2
effort: 0.93 # N m: the stall torque of a Dynamixel XC330-M288 at 5 V
