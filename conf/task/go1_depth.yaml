# go1_rough with a forward depth camera in place of the policy's height scan.
defaults: [go1_rough, _self_]

name: go1_depth
observations:
  policy:
    height_scan: null

cameras:
  front:  # the name of its observation group
    body: trunk  # null fixes it in the world
    follow: false  # true moves with the body, but keeps the world's axes
    pos: [0.27, 0, 0.03]  # m, in the body's frame, as is the next
    look_at: [0.57, 0, -0.3]
    fov: 70  # degrees, from top to bottom
    width: 32
    height: 24
    near: 0.01  # m
    far: 1.5  # m; in an observation, depth runs from 0 at the lens to 255 here
    outputs: [depth]  # any of rgb, grey, depth and segmentation, as channels in this order
    frames: 1  # stacked in an observation
    interval: 2  # control steps from one new frame to the next
    renderer: fused  # or mjwarp, which draws textures
    shadows: false
    random_colours: 0  # 0 to 1, drawn for each env and episode, as is the next
    random_light: 0
    groups: [0, 1, 2]  # of the geoms to draw
    blank: false  # true gives zeros, to see what a policy does without it

tuned:
  ppo:
    all: {cnn: [[8, 4, 4], [16, 3, 2]]}
  sac:
    all: {cnn: [[8, 4, 4], [16, 3, 2]]}
  distill:
    all: {cnn: [[8, 4, 4], [16, 3, 2]]}
