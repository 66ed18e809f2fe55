# @package _global_
defaults: [{/algo: ppo}, _self_]

bench: gpu_check  # checks, each kernel's time, a training run and an FPS sweep, in one report. Its keys:
device: cuda
num_envs: [1024, 4096, 16384, 65536, 262144]
peers: [mjwarp, mjx]  # one that isn't installed, or can't use the device, is reported as such
tests: tests  # a checkout's, for `pytest -m gpu` at the end. null skips that
train_seconds: 80  # the most that the Go1 trains for
max_seconds: 440  # for the training and the sweep, less compiling; a point that doesn't fit is recorded as skipped
compile_seconds: 600  # what each stage may take on top, before it counts as hung
