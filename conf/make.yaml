# What `gpusim.make` composes.
defaults: [{task: go1_flat}, _self_]
