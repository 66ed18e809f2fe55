"""Overrides of go1_rough that switch on each built-in term and each of the env's options."""

from small_runs import SMALL_TERRAIN

from gpusim.tasks.library import LIBRARY

_REWARDS = [name for name, term in LIBRARY["rewards"].items() if "rewards" in term.__module__]
EVERYTHING = [
    *SMALL_TERRAIN,
    *(
        f"observations.critic.{name}={{}}"
        for name in ("accelerometer", "base_height", "contact_time")
    ),
    *(f"observations.{group}.height_scan.points=[3,2]" for group in ("policy", "critic")),
    *(f"rewards.{name}.weight=1e-4" for name in _REWARDS),
    "rewards.tilt.weight={steps:[0,100,400],values:[0,-1,-3]}",
    "commands.height={func:uniform,range:{steps:[0,300],values:[[0,1],[2,4]]},seconds:0.04}",
    "observations.critic.height={func:command,name:height}",
    "events.push={when:{every:0.06},speed:0.3}",
    "actions={hips:{func:joint_position,joints:[.*hip.*]},thighs:{func:relative_position,"
    "joints:[.*thigh.*]},calves:{func:joint_torque,joints:[F.*calf.*],scale:5},"
    "others:{func:joint_velocity,joints:[RL.*calf.*]}}",
    "metrics.all_feet_step.when=end",
    "history.policy=2",
    "clip_reward=false",
    "motor={no_load_speed:30,stall_torque:36}",
    "randomize={com:[-0.02,0.02],armature:[1,2],kp:[0.9,1.1],kd:[0.8,1.2],motor_strength:[0.8,1.0],"
    "joint_friction:[0,0.3],encoder_offset:[-0.02,0.02],latency:[0,2],base_mass:[-1,1],"
    "push_seconds:0.1}",
]
