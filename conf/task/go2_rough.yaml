# The Go2 walks on rough ground.
defaults: [go1_rough, _self_]

name: go2_rough
robot: {source: go2}
