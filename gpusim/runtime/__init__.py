"""Running generated kernels: buffers, launches, threads, graphs and the cache."""
