"""A small scene with a broad phase, convex shapes, contacts between bodies and a tendon."""

import mujoco
import numpy as np

_MODEL = """
<mujoco>
  <option timestep="0.002"/>
  <asset>
    <mesh name="slab" scale=".01 .01 .01"
          vertex="6 0 -2  2 6 -2  -5 4 -2  -5 -4 -2  2 -6 -2
                  6 0 2  2 6 2  -5 4 2  -5 -4 2  2 -6 2"/>
  </asset>
  <worldbody>
    <geom name="table" type="box" size="20 20 1" pos="0 0 -1"/>
    <site name="hook" pos="-.5 0 .5"/>
    <body pos=".5 0 .051"><freejoint/><geom type="cylinder" size=".04 .05"/></body>
    <body pos="0 0 .021"><freejoint/><geom type="mesh" mesh="slab"/></body>
    <body pos="0 0 .063"><freejoint/><geom type="mesh" mesh="slab"/></body>
    <body pos="0 0 .105"><freejoint/><geom type="mesh" mesh="slab"/></body>
    <body pos="-.5 0 .04">
      <joint type="slide" axis="0 0 1"/><geom type="ellipsoid" size=".05 .04 .03"/>
      <site name="eye"/>
    </body>
  </worldbody>
  <tendon>
    <spatial stiffness="50" damping="2"><site site="hook"/><site site="eye"/></spatial>
  </tendon>
</mujoco>"""


def pile(count: int, seed: int) -> tuple[mujoco.MjModel, np.ndarray]:
    """The model, and a `qpos` for each env. The slabs are askew, and every other cylinder lies."""
    model, rng = mujoco.MjModel.from_xml_string(_MODEL), np.random.default_rng(seed)
    bodies = np.tile(model.qpos0[:-1].reshape(4, 7), (count, 1, 1))
    turns = rng.uniform(0, np.pi, (count, 4))
    bodies[..., :2] += rng.uniform(-0.008, 0.008, (count, 4, 2))
    bodies[..., 3], bodies[..., 6] = np.cos(turns), np.sin(turns)
    lying = bodies[1::2, 0]
    lying[:, 2] = 0.041
    lying[:, 3:] = lying[:, [3, 3, 6, 6]] * np.sqrt(0.5)
    return model, np.column_stack([bodies.reshape(count, -1), np.zeros(count)])
