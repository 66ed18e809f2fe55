"""Many calls of kernels, laid out once and then run on a CPU's threads with no Python between."""
