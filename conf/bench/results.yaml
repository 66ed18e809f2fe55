# @package _global_

bench: results  # the results page. Each command's output is kept in `out`, and reused. Its keys:
out: runs/results  # where each command's output is kept
commands: null  # a list like benchmarks/results/commands.yaml; null takes that one
measure: true  # false runs nothing, and leaves off the page what `out` lacks
jobs: 1  # trainings at a time. Several get one thread each, which uses a CPU better
page: null  # the folder for results.md; null takes `out`
