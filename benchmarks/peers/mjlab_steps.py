"""A script for mjlab's own Python, which has no gpusim: step its Go1 once per line of input.

The arguments are the env count, the seed, the thread count and the device.
"""

import os
import sys


def main(num_envs: int, seed: int, threads: int, device: str) -> None:
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # mjlab and Warp print as they work

    import torch
    from mjlab.envs import ManagerBasedRlEnv
    from mjlab.tasks.registry import load_env_cfg

    torch.set_num_threads(threads)
    config = load_env_cfg("Mjlab-Velocity-Flat-Unitree-Go1")
    config.scene.num_envs, config.seed = num_envs, seed
    env = ManagerBasedRlEnv(config, device=device)
    env.reset()
    shape = (16, num_envs, env.action_manager.total_action_dim)
    actions = torch.empty(shape, device=device).uniform_(-1, 1)
    replies.write(b"\n")
    for step, _ in enumerate(sys.stdin.buffer):
        env.step(actions[step % len(actions)])
        if actions.is_cuda:
            torch.cuda.synchronize(device)
        replies.write(b"\n")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
