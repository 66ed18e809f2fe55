"""Learning MLPs on a CPU in generated kernels. The PyTorch algorithms are their oracle."""
