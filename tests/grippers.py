"""A small arm, with grippers of each build. The gaps are in closed form."""

import numpy as np

_ARM = """<mujoco><compiler angle="radian"/><option integrator="implicitfast"/>
<default>
  <joint axis="0 1 0" range="-2.6 2.6" armature=".01" damping=".1"/>
  <geom type="capsule" size=".015" contype="0"/>
  <position kp="60" kv="4"/>
  <default class="slide"><joint type="slide" range="0 .03" armature=".1" damping="5"/></default>
  <default class="pad"><geom type="box" size=".008 .004 .02"/></default>
</default>
<worldbody><body name="base" pos=".1 .2 0">
<body pos="0 0 .12"><joint name="yaw" axis="0 0 1"/><geom fromto="0 0 -.05 0 0 0"/>
<body><joint name="shoulder" range="-1.5 1.5"/><geom fromto="0 0 0 0 0 .25"/>
<body pos="0 0 .25"><joint name="elbow"/><geom fromto="0 0 0 0 0 .25"/>
<body pos="0 0 .25"><joint name="pitch"/><geom fromto="0 0 0 0 0 .03"/>
<body name="hand" pos="0 0 .05"><joint name="roll" axis="0 0 1"/>
<geom type="box" size=".015 .04 .01"/>{fingers}
</body></body></body></body></body></body></worldbody>
<actuator><position joint="yaw"/><position joint="shoulder"/><position joint="elbow"/>
<position joint="pitch"/><position joint="roll"/>{servos}</actuator>{rest}</mujoco>"""

_SLIDES = """
<body name="a" pos="0 .004 .04"><joint name="a" class="slide"/><geom class="pad"/></body>
<body name="b" pos="0 -.004 .04"><joint name="b" class="slide" range="-.03 0"/>
<geom class="pad"/></body>"""
_MIMIC = """<joint joint1="b" joint2="a" polycoef="0 -1 0 0 0" solref=".01 1"/>"""

# A parallelogram on each side keeps the pad parallel. The second side is the first, turned.
_BARS = """<frame euler="0 0 {turn}">
<body pos="0 .004 .015"><joint name="{side}" axis="-1 0 0" range="0 .7" armature=".002"/>
<geom size=".003" fromto="0 0 0 0 0 .05" conaffinity="0"/>
<body name="pad_{side}" pos="0 0 .05"><joint axis="1 0 0" armature=".002" damping=".01"/>
<geom class="pad" pos="0 0 .02"/></body></body>
<body name="bar_{side}" pos="0 .024 .015"><joint axis="1 0 0" armature=".002" damping=".01"/>
<geom size=".003" fromto="0 0 0 0 0 .05" conaffinity="0"/></body></frame>"""
_LOOP = """<connect body1="bar_{0}" body2="pad_{0}" anchor="0 0 .05" solref=".01 1"
solimp=".99 .999"/>"""
_TENDON = """<tendon><fixed name="t"><joint joint="a" coef=".5"/><joint joint="b" coef="{}"/>
</fixed></tendon>"""

_BUILDS = {
    "none": ("", "", ""),
    "mimic": (_SLIDES, '<position joint="a" kp="300"/>', f"<equality>{_MIMIC}</equality>"),
    "two_servos": (_SLIDES, '<position joint="a" kp="150"/><position joint="b" kp="150"/>', ""),
    "tendon": (
        _SLIDES,
        '<motor name="grip" tendon="t" ctrlrange="-20 20"/>',
        _TENDON.format(-0.5) + f"<equality>{_MIMIC}</equality>",
    ),
    "linkage": (
        _BARS.format(side="a", turn=0) + _BARS.format(side="b", turn=np.pi),
        '<position name="grip" tendon="t" kp="1" kv=".1" ctrlrange="0 .7"/>',
        _TENDON.format(0.5)
        + f"""<equality>{_LOOP.format("a")}{_LOOP.format("b")}
        <joint joint1="b" joint2="a" solref=".01 1"/></equality>""",
    ),
    "one_jaw": (
        """<geom class="pad" size=".008 .004 .04" pos="0 -.004 .05"/>
        <body name="jaw" pos="0 0 .01"><joint name="a" axis="1 0 0" range="-1.8 0"/>
        <geom class="pad" size=".008 .004 .04" pos="0 .004 .04"/></body>""",
        '<position joint="a" kp="3" kv=".2"/>',
        "",
    ),
}
# The jaw of one_jaw opens to the last stop within 0.6 rad of closed.
GAPS = {"mimic": 0.06, "two_servos": 0.06, "tendon": 0.06, "linkage": 0.1 * np.sin(0.7)}
GAPS["one_jaw"] = 0.08 * np.sin(0.6)


def write_arm(folder, build):
    fingers, servos, rest = _BUILDS[build]
    path = folder / f"{build}.xml"
    path.write_text(_ARM.format(fingers=fingers, servos=servos, rest=rest))
    return path
