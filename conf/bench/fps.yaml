# @package _global_

bench: fps  # control steps per second under random actions. Its keys:
num_envs: [256, 1024, 4096]
backend: [auto]  # fused, mjwarp, mjx, mujoco
substeps: [null]  # null keeps the task's, here and below
timestep: [null]
iterations: [null]
mode: [physics, env]  # sim.step alone; the whole env.step; `direct`: the engine without gpusim
render: [none]
seconds: 2  # of timing, per point and mode
repeats: 9
warmup_steps: 5
