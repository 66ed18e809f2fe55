# @package _global_

bench: latency  # microseconds per step of one CartPole, resets included. Its keys:
tasks: [cartpole]
peers: [to_gymnasium, to_sb3, gymnasium, gymnasium_sync, torchrl, rlox]  # or envpool
steps: 200  # per sample; an episode lasts about 22
repeats: 100  # samples per peer, interleaved
timeout: 120  # s, per sample
