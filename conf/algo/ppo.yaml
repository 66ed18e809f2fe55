# rsl-rl's PPO. Where a key says "tuned", null takes the task's value for the device.
name: ppo
hidden_dims: null  # tuned
activation: swish
rnn: null  # lstm or gru, in front of the hidden layers
rnn_size: 128
init_std: null  # tuned
steps_per_env: 24
epochs: null  # tuned
minibatches: null  # tuned
learning_rate: 1e-3
desired_kl: 0.03  # the learning rate adapts to hold this; null fixes the rate
clip: 0.2
gamma: null  # tuned
lam: 0.95
entropy_coef: null  # tuned
value_loss_coef: 1.0
max_grad_norm: 1.0
symmetry: auto  # also learn from each sample's left-right mirror image; auto: where possible
mirror_loss_coef: 2.0  # with symmetry: keeps the policy close to its own mirror image
