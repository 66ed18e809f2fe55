"""Programs on dense matrices of any size, for a CPU. The fused learner is made of them."""
