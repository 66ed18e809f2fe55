# The commands behind docs/results.md. They run in the `out` folder of `bench=results`.
#
# A training's seeds go to NAME/901, NAME/902 and so on, and the `evals` of the first to NAME/LABEL.
# If a seed's result leads to a change of the defaults, give that training a new `first_seed`.
# A folder that is there is reused: delete it to measure again.
#
# Put other people's files in inputs/:
#   unitree_go1/, cassie/, t1/, ufactory_xarm7/  MuJoCo Menagerie
#   panda/, leap/    Menagerie's robots, each with a scene that adds a cube, as in MuJoCo Playground
#   yardstick/       Menagerie's Go1 and G1, simplified as the page says
#   a1.urdf          legged_gym
#   go2.urdf, h1/    unitree_rl_gym
#   go2w/            unitree_mujoco
#   upkie.urdf       upkie_description
#   Lite3/, X30/     DeepRoboticsLab/deep_robotics_model
#   mini_cheetah/    pybullet_data
#   i2rt_yam/        the asset zoo of mjlab
#   motions/         a walk and jumping jacks, from data/g1-kimodo-generated in NVlabs/ProtoMotions
walking:
  go1_flat:
    keys: task=go1_flat
    seeds: 5
    evals: {mujoco: backend=mujoco, clip: record=true episodes=1}
  go1_sac: {keys: task=go1_flat algo=sac}
  go1_published: {keys: task=velocity robot=inputs/unitree_go1/go1.xml}
  a1: {keys: task=velocity robot=inputs/a1.urdf, seeds: 2}
  go2: {keys: task=velocity robot=inputs/go2.urdf, seeds: 2}
  anymal_c_flat: {keys: task=anymal_c_flat, seeds: 2}
  x30: {keys: task=velocity robot=inputs/X30/urdf/X30.urdf}
  mini_cheetah: {keys: task=velocity robot=inputs/mini_cheetah/mini_cheetah.urdf}
  go2w: {keys: task=velocity robot=inputs/go2w/go2w.xml, first_seed: 1001}
  upkie: {keys: task=biped robot=inputs/upkie.urdf, first_seed: 1001}
  g1_biped: {keys: task=biped robot=g1_29dof}
  t1: {keys: task=biped robot=inputs/t1/t1.xml}
  h1: {keys: task=biped robot=inputs/h1/urdf/h1.urdf}
  cassie: {keys: task=biped robot=inputs/cassie/cassie.xml task.timestep=0.0025}
  go2_sim2real:
    keys: task=sim2real robot=go2
    evals: {robustness: robustness=true episodes=256}
  g1_sim2real: {keys: task=sim2real_biped robot=g1_29dof}
  go1_rough: {keys: task=go1_rough, evals: {crossings: crossings=true episodes=1600}}
  anymal_c_rough:
    keys: task=anymal_c_rough
    first_seed: 1001
    evals: {crossings: crossings=true episodes=1600}
  g1_rough: {keys: task=g1_rough, first_seed: 1001, evals: {crossings: crossings=true episodes=1600}}

other_tasks:
  cartpole: {keys: task=cartpole}
  pendulum: {keys: task=pendulum}
  ant: {keys: task=ant}
  go1_getup: {keys: task=getup robot=go1, evals: {mujoco: backend=mujoco}}
  anymal_c_getup: {keys: task=getup robot=anymal_c}
  lite3_getup: {keys: task=getup robot=inputs/Lite3/urdf/Lite3.urdf}
  mini_cheetah_getup: {keys: task=getup robot=inputs/mini_cheetah/mini_cheetah.urdf}
  g1_getup: {keys: task=getup_biped robot=g1_29dof}
  panda_lift: {keys: task=lift robot=inputs/panda/panda.xml, evals: {mujoco: backend=mujoco}}
  xarm7_lift: {keys: task=lift robot=inputs/ufactory_xarm7/xarm7.xml}
  yam_lift: {keys: task=lift robot=inputs/i2rt_yam/xmls/yam.xml}
  leap_spin: {keys: task=spin robot=inputs/leap/right_hand.xml}
  g1_tracking: {keys: task=tracking robot=g1_29dof task.motion=inputs/motions}
  go1_tracking:
    keys: task=tracking robot=go1 task.motion=go1_flat/clip/trajectory.npz total_steps=2000000

benchmarks:
  engine: >-
    bench=engine engines=[fused]
    model=[inputs/yardstick/go1_feet.xml,inputs/yardstick/go1_full.xml,inputs/yardstick/g1_feet.xml,inputs/unitree_go1/scene.xml,inputs/panda/with_cube.xml,inputs/leap/with_cube.xml]
  kernel: bench=kernel task=go1_flat
  envs: bench=fps run=go1_flat/901 num_envs=[1,64,4096,65536]
  served: bench=fps num_envs=4096 mode=[socket,tcp]
  rendering: bench=fps render=[rgb,depth] resolution=[32,64,128] num_envs=1024 mode=env
  meshes: bench=fps robot=inputs/unitree_go1/go1.xml render=rgbd renderer=[fused,mjwarp] mode=render num_envs=64 threads=1
  buffers: bench=buffers task=cartpole_pixels transitions=8000 codec=[none,zstd] peers=[] train_steps=0
  peers: bench=peers task=[ant,humanoid] num_envs=[1,64,4096] peers=[gymnasium_sync,envpool]
  algorithms: bench=algorithms task=go1_flat algo=[ppo,sac]
  fit: bench=fit task=go2_flat seed=101 threads=1
  fit_arm: >-
    bench=fit task=reach robot=inputs/panda/panda.xml seed=101 logs=5 threads=1
    task.robot.kp={.*:200,joint5:20,joint6:20,joint7:20} task.robot.kd={.*:4,joint5:0.3,joint6:0.3,joint7:0.3}
