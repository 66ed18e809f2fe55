"""One module per benchmark, on one shared timer and report."""
