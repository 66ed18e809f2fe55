# @package _global_
defaults: [{/algo@ppo: ppo}, {/algo@dqn: dqn}, _self_]

bench: buffers  # memory and speed of a replay buffer of images, by codec. Its keys:
tasks: [cartpole_pixels, go1_flat]  # a legged task walks, and any other acts at random
run: null  # the policy that walks; null trains one first
camera:  # for a legged task that has none; a null body is the robot's base
  {body: null, follow: true, pos: [0.5, -0.9, 0.4], look_at: [0, 0, -0.1], fov: 50,
   width: 84, height: 84, frames: 4, outputs: [grey]}
transitions: 40_000  # that each buffer holds
num_envs: 32
batch_size: 64  # of each timed sample
codec: [none, zstd, "zstd:-5", lz4_frame, lz4_block, gzip, igzip, rle]  # NAME or NAME:LEVEL
peers: [sb3, sb3_extra]  # those that aren't installed are reported as such
peer_codec: [zstd]  # of sb3-extra-buffers, by its own names
seconds: 0.5  # of sampling, per buffer
repeats: 15
train_steps: 16_000  # of DQN, once with no codec and once with zstd; 0 skips it
