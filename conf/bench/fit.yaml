# @package _global_

bench: fit  # How well `gpusim fit` finds hidden motors, from logs that C MuJoCo makes. Its keys:
logs: 20  # Each has other motors and other noise.
noise: 0.001  # The standard deviation of the encoders' readings (rad).
finer: 1  # The logs' time step is this many times shorter than the fit's.
