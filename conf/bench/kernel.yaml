# @package _global_

bench: kernel  # the fused kernel's operations, and the share of the CPU's peak that it reaches. Its keys:
num_envs: [4096]
samples: 4  # control steps that are counted and timed
warmup_steps: 15  # of random actions, before each sample
seconds: 1  # of timing, for the kernel and for each ceiling
repeats: 9
