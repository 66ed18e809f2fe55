# The commands behind docs/results.md. They run in the `out` folder of `bench=results`.
#
# A training's seeds go to NAME/0, NAME/1 and so on, its `evals` of seed 0 to NAME/LABEL, and a short
# run that gives its rate to NAME/rate. A folder that is there is reused: delete it to measure again.
walking:
  go1_flat: {keys: task=go1_flat, seeds: 5, evals: {mujoco: backend=mujoco}}
  anymal_c_lstm:  # examples/fit_actuator.py --simulate writes the weights
    {keys: task=anymal_c_flat task.actuators.network.weights=inputs/lstm.npz, timed: false}

other_tasks:
  cartpole: {keys: task=cartpole, timed: false}
  pendulum: {keys: task=pendulum, timed: false}
  ant: {keys: task=ant}

benchmarks:
  kernel: bench=kernel task=go1_flat
  envs: bench=fps run=go1_flat/0 num_envs=[1,64,4096,65536]
  served: bench=fps num_envs=4096 mode=[socket,tcp]
  rendering: bench=fps render=[rgb,depth] resolution=[32,64,128] num_envs=1024 mode=env
  meshes: bench=fps robot=inputs/unitree_go1/go1.xml render=rgbd renderer=[fused,mjwarp] mode=render num_envs=64 threads=1
  buffers: bench=buffers task=cartpole_pixels transitions=8000 codec=[none,zstd] peers=[] train_steps=0
  peers: bench=peers task=[cartpole,ant,humanoid] num_envs=[1,64,4096] peers=[gymnasium_sync,gymnasium_numpy,rlox,envpool]
  algorithms: bench=algorithms task=go1_flat algo=[ppo,sac]
