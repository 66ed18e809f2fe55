"""Overrides of go1_rough that switch on each built-in term and each of the env's options."""

import inspect

from small_runs import SMALL_TERRAIN

from gpusim.tasks import rewards

_REWARDS = [name for name, _ in inspect.getmembers(rewards, inspect.isfunction) if name[0] != "_"]
EVERYTHING = [
    *SMALL_TERRAIN,
    *(
        f"observations.critic.{name}={{}}"
        for name in ("accelerometer", "base_height", "contact_time")
    ),
    *(f"observations.{group}.height_scan.points=[3,2]" for group in ("policy", "critic")),
    *(f"rewards.{name}.weight=1e-4" for name in _REWARDS),
    "history.policy=2",
    "clip_reward=false",
    "motor={no_load_speed:30,stall_torque:36}",
    "randomize={com:[-0.02,0.02],armature:[1,2],kp:[0.9,1.1],kd:[0.8,1.2],motor_strength:[0.8,1.0],"
    "joint_friction:[0,0.3],encoder_offset:[-0.02,0.02],latency:[0,2],base_mass:[-1,1],"
    "push_seconds:0.1}",
]
