# The commands behind docs/results.md. They run in the `out` folder of `bench=results`.
#
# A training's seeds go to NAME/0, NAME/1 and so on, its `evals` of seed 0 to NAME/LABEL, and a short
# run that gives its rate to NAME/rate. A folder that is there is reused: delete it to measure again.
#
# Put other people's files in inputs/: unitree_go1 and cassie from MuJoCo Menagerie, a1.urdf from
# legged_gym, go2w from unitree_mujoco, upkie.urdf from
# upkie_description. yardstick/ has Menagerie's Go1 and G1, simplified as the page says.
# panda/ and leap/ each have a scene of that robot with a cube. ufactory_xarm7/ is Menagerie's,
# and i2rt_yam/ is from the asset zoo of mjlab.
walking:
  go1_flat:
    keys: task=go1_flat
    seeds: 5
    evals: {mujoco: backend=mujoco, clip: record=true episodes=1}
  go1_sac: {keys: task=go1_flat algo=sac}
  go1_published: {keys: task=velocity robot=inputs/unitree_go1/go1.xml, seeds: 2}
  a1: {keys: task=velocity robot=inputs/a1.urdf, seeds: 2}
  anymal_c_flat: {keys: task=anymal_c_flat, seeds: 2}
  g1_flat: {keys: task=g1_flat, seeds: 2}
  g1_biped: {keys: task=biped robot=g1_29dof}
  go2_sim2real:
    keys: task=sim2real robot=go2
    evals: {robustness: backend=mujoco robustness=true episodes=64}
  g1_sim2real: {keys: task=sim2real_biped robot=g1}
  go2w: {keys: task=velocity robot=inputs/go2w/go2w.xml, timed: false}
  upkie: {keys: task=biped robot=inputs/upkie.urdf, timed: false}
  anymal_c_lstm:  # examples/fit_actuator.py --simulate writes the weights
    {keys: task=anymal_c_flat task.actuators.network.weights=inputs/lstm.npz, timed: false}
  cassie:
    keys: task=biped robot=inputs/cassie/cassie.xml task.timestep=0.0025
    evals: {mujoco: backend=mujoco}
    timed: false
  go1_rough: {keys: task=go1_rough, evals: {crossings: crossings=true episodes=1600}}
  go1_boxes:
    keys: task=go1_rough task.terrain.shares.box_stairs_up=0.4 task.rewards.track_lin_vel.weight=2
    timed: false
    evals:
      box_stairs: >-
        crossings=true episodes=256 task.terrain={levels:1,columns:2,border:2,step_height:[0.1,0.1]}
        task.terrain.shares={slopes:0,rough_slopes:0,stairs_up:0,stairs_down:0,obstacles:0,box_stairs_up:1,box_stairs_down:1}
      box_stairs_mujoco: >-
        backend=mujoco crossings=true episodes=256 task.terrain={levels:1,columns:2,border:2,step_height:[0.1,0.1]}
        task.terrain.shares={slopes:0,rough_slopes:0,stairs_up:0,stairs_down:0,obstacles:0,box_stairs_up:1,box_stairs_down:1}
  anymal_c_rough: {keys: task=anymal_c_rough, evals: {crossings: crossings=true episodes=1600}}
  g1_rough: {keys: task=g1_rough, evals: {crossings: crossings=true episodes=1600}}

other_tasks:
  cartpole: {keys: task=cartpole, timed: false}
  pendulum: {keys: task=pendulum, timed: false}
  ant: {keys: task=ant}
  go1_getup: {keys: task=getup robot=go1, evals: {mujoco: backend=mujoco}}
  a1_getup: {keys: task=getup robot=inputs/a1.urdf, evals: {mujoco: backend=mujoco}}
  anymal_c_getup: {keys: task=getup robot=anymal_c, timed: false}
  lite3_getup:  # from DeepRoboticsLab/deep_robotics_model
    {keys: task=getup robot=inputs/Lite3_urdf/urdf/Lite3.urdf, timed: false}
  mini_cheetah_getup:  # from pybullet_data
    {keys: task=getup robot=inputs/mini_cheetah/mini_cheetah.urdf, timed: false}
  g1_getup: {keys: task=getup_biped robot=g1_29dof, evals: {mujoco: backend=mujoco}}
  panda_lift:
    {keys: task=lift robot=inputs/panda/panda.xml, seeds: 3, evals: {mujoco: backend=mujoco}}
  xarm7_lift: {keys: task=lift robot=inputs/ufactory_xarm7/xarm7.xml, evals: {mujoco: backend=mujoco}}
  yam_lift: {keys: task=lift robot=inputs/i2rt_yam/xmls/yam.xml, evals: {mujoco: backend=mujoco}}
  leap_spin: {keys: task=spin robot=inputs/leap/right_hand.xml, evals: {mujoco: backend=mujoco}}
  g1_tracking:  # a walk and jumping jacks, from data/g1-kimodo-generated in NVlabs/ProtoMotions
    keys: task=tracking robot=g1_29dof task.motion=inputs/motions
    evals: {mujoco: backend=mujoco}
  go1_tracking:
    keys: task=tracking robot=go1 task.motion=go1_flat/clip/trajectory.npz total_steps=2000000
    timed: false

benchmarks:
  engine: >-
    bench=engine engines=[fused]
    model=[inputs/yardstick/go1_feet.xml,inputs/yardstick/go1_full.xml,inputs/yardstick/g1_feet.xml,inputs/unitree_go1/scene.xml,inputs/panda/scene.xml,inputs/leap/scene.xml]
  kernel: bench=kernel task=go1_flat
  envs: bench=fps run=go1_flat/0 num_envs=[1,64,4096,65536]
  served: bench=fps num_envs=4096 mode=[socket,tcp]
  rendering: bench=fps render=[rgb,depth] resolution=[32,64,128] num_envs=1024 mode=env
  meshes: bench=fps robot=inputs/unitree_go1/go1.xml render=rgbd renderer=[fused,mjwarp] mode=render num_envs=64 threads=1
  buffers: bench=buffers task=cartpole_pixels transitions=8000 codec=[none,zstd] peers=[] train_steps=0
  peers: bench=peers task=[cartpole,ant,humanoid] num_envs=[1,64,4096] peers=[gymnasium_sync,gymnasium_numpy,rlox,envpool]
  algorithms: bench=algorithms task=go1_flat algo=[ppo,sac]
  fit: bench=fit task=go2_flat seed=101 threads=1
  fit_arm: >-
    bench=fit task=reach robot=inputs/panda/panda.xml seed=101 logs=5 threads=1
    task.robot.kp={.*:200,joint5:20,joint6:20,joint7:20} task.robot.kd={.*:4,joint5:0.3,joint6:0.3,joint7:0.3}
