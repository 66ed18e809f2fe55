"""Contact forces by their source and in every substep, against C MuJoCo's list of contacts."""

import mujoco
import numpy as np
import pytest
import torch
from backends.oracle import engines

from gpusim import GpusimError, make_sim
from gpusim.backends.simulator import GROUND, OTHER, SELF

# An arm whose tip swings into its own fixed base, and balls that hit it, a post and the floor.
SCENE = """
<mujoco>
  <option timestep="0.004"/>
  <default><geom solref="0.008 0.3" condim="1"/></default>
  <worldbody>
    <geom type="plane" size="0 0 1"/>
    <body name="post" pos="1 0 0.5"><geom size="0.1"/></body>
    <body name="base" pos="0 0 0.5"><geom size="0.1"/>
      <body name="tip" pos="0 0 0.21"><joint type="slide"/><geom size="0.1"/></body>
    </body>
    <body name="on tip" pos="0 0 0.93"><freejoint/><geom size="0.1"/></body>
    <body name="on post" pos="1 0 0.71"><freejoint/><geom size="0.1"/></body>
    <body name="on floor" pos="2 0 0.11"><freejoint/><geom size="0.1"/></body>
  </worldbody>
</mujoco>"""
TOUCHES = {
    ("tip", "base"): SELF,
    ("tip", "on tip"): OTHER,
    ("on tip", "tip"): OTHER,
    ("on post", "post"): GROUND,
    ("on floor", "world"): GROUND,
}
SUBSTEPS = 8


def expected(model, qvel):
    """(substep, body, source, 3)."""
    data, wrench = mujoco.MjData(model), np.zeros(6)
    data.qvel, forces = qvel, np.zeros((SUBSTEPS, model.nbody, 3, 3))
    for substep in range(SUBSTEPS):
        mujoco.mj_step(model, data)
        for k, contact in enumerate(data.contact):
            mujoco.mj_contactForce(model, data, k, wrench)
            bodies = [model.body(body) for body in model.geom_bodyid[contact.geom]]
            for (body, other), sign in ((bodies, -1), (bodies[::-1], 1)):
                if (source := TOUCHES.get((body.name, other.name))) is not None:
                    forces[substep, body.id, source] += sign * wrench[0] * contact.frame[:3]
    return forces


@pytest.mark.parametrize("engine", engines("fused", "mujoco", "mjwarp", "mjx"))
def test_forces_are_split_by_source_and_no_substep_is_missed(engine):
    sim = make_sim(mujoco.MjSpec.from_string(SCENE), 3, *engine, threads=1, contacts=True)
    qvel = np.zeros((3, sim.model.nv))
    qvel[:, [0, 3, 9, 15]] = -np.outer([0.3, 1.0, 2.0], [1, 3, 1, 1])
    forces = np.array([expected(sim.model, row) for row in qvel])
    peaks = np.linalg.norm(forces, axis=-1).max(1)
    assert (peaks.any(0).sum(0) == [2, 1, 2]).all()
    assert peaks[2, -1, GROUND] > 100 and not forces[2, -1, -1].any()  # a brief bounce

    for _ in range(2):
        sim.reset(qvel=qvel)
        assert not sim.peak_contact.any() and not sim.ground_force.any()
        sim.step(sim.ctrl, SUBSTEPS)
        found = [sim.peak_contact, sim.ground_force, sim.contact_force]
        wanted = [peaks, forces[:, -1, :, GROUND], forces[:, -1].sum(2)]
        for ours, theirs in zip(found, wanted, strict=True):
            np.testing.assert_allclose(ours.cpu(), theirs, rtol=5e-3, atol=0.05)

    saved = {name: value.clone() for name, value in sim.state.items()}
    sim.step(sim.ctrl)
    assert sim.peak_contact[2, -1, GROUND] == 0
    sim.load_state(saved)
    assert torch.equal(sim.peak_contact, saved["peak_contact"])
    sim.load_state({k: v for k, v in saved.items() if k not in ("peak_contact", "ground_force")})
    sim.reset_mask[1] = True
    sim.reset(sim.qpos, sim.qvel, sim.reset_mask)
    assert torch.equal(sim.ground_force[0], saved["contact_force"][0])
    assert not sim.ground_force[1].any()


def test_c_mujoco_needs_the_models_source():
    with pytest.raises(GpusimError, match="MjSpec or an XML file"):
        make_sim(mujoco.MjModel.from_xml_string(SCENE), 1, "mujoco", contacts=True)
