# @package _global_

bench: fps  # control steps per second. Its keys:
run: null  # a trained run: its task is timed, under its policy's actions as well as random ones
num_envs: [256, 1024, 4096]
backend: [auto]  # fused, mjwarp, mjx, mujoco
substeps: [null]  # time steps in each control step; null keeps the task's
timestep: [null]  # s; null keeps the task's
iterations: [null]  # of the solver; null keeps the task's
render: [null]  # none (or off), rgb (or on), depth, rgbd. A task without cameras gets one
resolution: [null]  # such as 64 or 64x48. An added camera has 64
renderer: [null]  # fused, mjwarp
# physics: sim.step alone. env: the whole env.step. render: the cameras alone. direct: the engine
# without gpusim. socket, tcp: the env in a server, over shared memory or loopback TCP.
mode: [physics, env]  # what is timed: physics, env, render, direct, socket or tcp
seconds: 2  # of timing, per point and mode
repeats: 9
warmup_steps: 5  # before the timing
