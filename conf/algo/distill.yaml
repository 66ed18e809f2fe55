# rsl-rl's distillation: the policy learns to copy a trained one, which may observe more.
name: distill
teacher: null  # that policy's run folder
hidden_dims: [256, 128, 64]
activation: swish
rnn: null  # lstm or gru, in front of the hidden layers
rnn_size: 128
init_std: 0.1
steps_per_env: 24
epochs: 1
gradient_length: 4  # control steps per gradient step; a recurrent policy learns across them
learning_rate: 1e-3
max_grad_norm: 1.0
