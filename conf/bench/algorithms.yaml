# @package _global_
defaults: [{/algo@algos.ppo: ppo}, {/algo@algos.sac: sac}, {/algo@algos.dqn: dqn}, _self_]

bench: algorithms  # rates of collecting, training and predicting. Its keys:
tasks: [cartpole, pendulum]
compared: [ppo, dqn, sac]  # write it as algo=...; set their keys as algos.sac.KEY=VALUE
num_envs: [null]  # null takes the default of gpusim train
backend: auto
compile: false
seconds: 2  # of timing, per point and rate
repeats: 7
