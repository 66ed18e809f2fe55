defaults: [quiet_hydra, {task: go1_flat}, {algo: ppo}, _self_]
# Keys of `gpusim train`. To see those under task. and algo.: gpusim train --cfg job

robot: null  # in place of the task's: a built-in name, an MJCF, URDF or YAML file, menagerie:NAME
num_envs: null  # null takes the task's value for the device
total_steps: null  # env steps, summed over envs; null as above
max_seconds: null  # stop training after this long
seed: 0
backend: auto  # auto, fused, mjwarp, mjx or mujoco
device: auto  # auto, cpu, cuda or cuda:N
threads: null  # for the physics and PyTorch; null takes every core
out: null  # null makes runs/TASK/TIME
resume: null  # a run's folder
init: null  # a run's folder: a new run starts from its weights and normalisers
checkpoint_seconds: 30  # the time between checkpoints
keep_checkpoints: 3  # the newest; null keeps all
logger: tensorboard  # wandb logs to Weights & Biases as well
eval_episodes: 256  # after training; 0 skips the evaluation
compile: false  # apply torch.compile to the networks
address: null  # train on the envs of a `gpusim serve`: a socket's path, or host:port
ca: null  # with address: the certificate that vouches for a server with TLS
