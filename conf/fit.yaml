defaults: [quiet_hydra, _self_]
# Keys of `gpusim fit`.

robot: null  # A built-in name, an MJCF, URDF or YAML file, or menagerie:NAME.
log: null  # A CSV file, a folder of them or a list. Without one, fit writes a motion to play.
kp: null  # The stiffness that the real servos use (N m/rad), if it isn't the robot's own setting.
kd: null  # Their damping gain (N m s/rad). Each is one number, or one for each pattern.
gravity: null  # As the upright robot feels it: [0, 0, 9.81] on its back, [0, 0, 0] if compensated.
timestep: null  # Of the simulation (s). By default it is the robot's, which its tasks use too.
walking: null  # True prepares the robot as task=velocity does, and false as task=reach does.

seconds: 20  # The length of the motion to play.
rate: 200  # Its rows per second, which should be the rate of your control loop.
amplitude: 0.3  # The most that a chirp swings to each side (rad).
frequency: 8  # The frequency that the chirps rise to (Hz).

backend: auto  # The engine that replays the log.
device: auto  # cpu or cuda.
threads: null  # By default, all cores.
out: null  # The folder for the results. By default it is runs/fit/NAME_TIME.
