# @package _global_

bench: engine  # accuracy and speed against C MuJoCo. Its keys:
model: []  # model files, simulated as they are; none takes the tasks' scenes
engines: [fused, mjwarp, mjx, motrixsim]  # one that isn't installed is listed as such
num_envs: 4096
peer_envs: 128  # of the other engines on a CPU, which gain little from more
checked_envs: 64  # whose steps are redone in C MuJoCo
steps: 40  # control steps, for the error and again for the rate
substeps: 4  # time steps in each control step
