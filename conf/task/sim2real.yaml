# Blind walking for hardware, for any legged robot. hardware.yaml has the keys.
defaults: [velocity, hardware, _self_]

name: sim2real

tuned:
  ppo:
    all: {entropy_coef: 0.005, command_gain: 5}
    cpu: {total_steps: 12_000_000, muon_gain: 4.5}
    cuda: {total_steps: 100_000_000}
