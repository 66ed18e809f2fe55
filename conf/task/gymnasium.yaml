# Any registered Gymnasium env with Box or Discrete actions.
name: gymnasium
kind: gymnasium
id: null  # such as Acrobot-v1; MODULE:ID imports the module that registers it
episode_steps: null  # null keeps the env's time limit
kwargs: {}  # for gymnasium.make
