# Gymnasium's Humanoid-v5, from the model file in its package.
name: humanoid
kind: humanoid
robot: {source: "gymnasium:humanoid.xml"}
own_actuators: true
substeps: 5
contacts: false
report: [xipos, cinert, cvel, qfrc_actuator, cfrc_ext]
episode_steps: 1000

actions:
  motors: {func: control}
reset: null
events:
  state_noise: {when: reset, pos: 0.01, vel: 0.01}
observations:
  policy:
    qpos: {skip: 2}
    qvel: {}
    inertias: {func: reported, field: cinert, skip: 1}
    velocities: {func: reported, field: cvel, skip: 1}
    torques: {func: reported, field: qfrc_actuator, skip: 6}
    forces: {func: reported, field: cfrc_ext, skip: 1}
reward_per_second: false
rewards:
  forward_speed: {weight: 1.25, of: com}
  alive: {weight: 5.0}
  action_size: {weight: -0.1}
  contact_cost: {weight: -5.0e-7, most: 2.0e+7}  # so it costs 10 at most
terminations:
  height_outside: {range: [1.0, 2.0]}
metrics:
  forward_speed: {of: com}

tuned:
  ppo:
    all:
      init_std: 0.2
      entropy_coef: 0.0
      steps_per_env: 32
      precision: auto
      optimizer: adam  # with an adaptive rate: Muon with an annealed one was no faster here
      desired_kl: 0.03
      clip_values: true
      max_grad_norm: 1.0
    cpu: {num_envs: 512, total_steps: 4_000_000, hidden_dims: [256, 128], epochs: 4, minibatches: 8}
    cuda: {num_envs: 4096, total_steps: 50_000_000, hidden_dims: [512, 256, 128]}
  sac:
    all: {hidden_dims: [256, 256], precision: auto, warmup_steps: 10_000}
    cpu: {num_envs: 64, total_steps: 2_000_000, replay_size: 500_000}
    cuda: {num_envs: 1024, total_steps: 20_000_000, batch_size: 4096}
