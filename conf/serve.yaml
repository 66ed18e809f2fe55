defaults: [quiet_hydra, {task: go1_flat}, _self_]
# Keys of `gpusim serve`. On TCP, the environment variable GPUSIM_TOKEN must hold a secret.

address: null  # a socket's path, :PORT for loopback, or HOST:PORT; port 0 takes a free one
robot: null  # in place of the task's: a built-in name, an MJCF, URDF or YAML file, menagerie:NAME
num_envs: 4096
seed: 0
backend: auto  # auto, fused, mjwarp, mjx or mujoco
device: auto  # auto, cpu, cuda or cuda:N
threads: null  # for the physics and PyTorch; null takes every core
cert: null  # TLS: the server's certificate, as a PEM file; required beyond loopback
key: null  # TLS: its private key
max_message_mb: 256  # the most that a client may send at once; a saved state is the largest
