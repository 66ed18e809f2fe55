# @package _global_
defaults: [{/algo@algos.ppo: ppo}, {/algo@algos.sac: sac}, {/algo@algos.dqn: dqn}, _self_]

bench: cost  # the time, steps and memory that learning takes to reach a return. Its keys:
tasks: [pendulum]
compared: [ppo, sac]  # write it as algo=...; set their keys as algos.sac.KEY=VALUE
target: null  # the return to reach; null takes that of a standard task
seeds: 3  # runs of each, from `seed` on
batch_size: [null]  # of SAC and DQN; null takes the default of gpusim train, as does the next
num_envs: null
backend: auto
compile: false
max_seconds: 300  # of training, after which a run has missed
eval_episodes: 32  # in each evaluation along the way
