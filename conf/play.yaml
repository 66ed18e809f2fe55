defaults: [quiet_hydra, _self_]
# Keys of `gpusim play`.

run: null  # a run's folder
checkpoint: null  # its number of env steps, or its file; null takes the newest
robot: null  # the robot's file, for an older run that has no copy of its own
live: false  # true serves a viewer for the browser, in place of writing play.mp4
seconds: null  # null is 5 for a video, and until Ctrl-C for the viewer
command: null  # for a video: [forward, sideways, yaw rate]; null draws them as in training
pixels: 400  # the video's width and height
level: 0  # the terrain tile to start on
column: 0
host: 127.0.0.1
port: 8080  # or the next free one
seed: 0
backend: auto
device: cpu
out: null  # null makes RUN/play/TIME
task: {}  # changes to the run's task
