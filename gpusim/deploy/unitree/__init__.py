"""`export target=unitree`: the folder that the C++ controller of unitree_rl_lab loads."""
