defaults: [quiet_hydra, _self_]
# Keys of `gpusim play`. It takes a run, or task=NAME to show a task before any training.

run: null  # a run's folder
checkpoint: null  # its number of env steps, or its file; null takes the newest, and live follows it
policy: null  # zero or random actions; null is the run's policy, or else zero
robot: null  # for task=NAME, or for an older run that has no copy of its own
live: false  # true serves a viewer for the browser, in place of writing play.mp4
seconds: null  # null is 5 for a video, or the clip that it imitates; until Ctrl-C for the viewer
command: null  # [forward, sideways, yaw rate], or by name: {height: 0.3}; null draws as in training
pixels: 400  # the video's width and height
level: null  # of the terrain tile to start on; null takes the middle one
column: null  # of that tile; null takes the first that isn't a slope
host: 127.0.0.1  # where the viewer listens; it has no password
port: null  # null takes 8080, or the next free one
seed: 0
backend: auto
device: cpu
threads: null  # CPU threads for the policy and for drawing a video; null takes all cores
out: null  # null makes RUN/play/TIME, or runs/play/TASK_TIME
task: {}  # changes to the task, such as task.reset.spread=2
