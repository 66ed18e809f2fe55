# @package _global_
defaults: [{/algo: ppo}, _self_]

bench: gpu_check  # accuracy, a training run and an FPS sweep, in one report. Its keys:
device: cuda
num_envs: [1024, 4096, 16384, 65536, 262144]
peers: [mjwarp, mjx]  # those that aren't installed are reported as such
train_seconds: 80
max_seconds: 440  # for the whole check; a point that doesn't fit is recorded as unfinished
