"""MuJoCo Warp's batch ray tracer, which draws textures and flexes, as a `Camera`."""

import copy

import mujoco
import mujoco_warp as mjw
import torch
import warp as wp
from torch import Tensor

from gpusim.backends.parameters import GEOMETRY
from gpusim.backends.simulator import assign
from gpusim.errors import GpusimError, notice
from gpusim.physics.coverage import label
from gpusim.render.camera import LUMA, Camera
from gpusim.render.view import SKY, View
from gpusim.runtime.warp_start import on_torch_stream, start_warp

_SCRATCH_PER_PIXEL = 48  # bytes: its own outputs, and their conversion


class MjwarpCamera(Camera):
    """It holds its own copy of the model, so the physics may run on any backend."""

    def __init__(self, view: View, num_envs: int, device: torch.device, threads: int) -> None:
        super().__init__(view, num_envs, device, threads)
        if device.type == "meta":
            return
        for geom in set(view.varying.get("geom_size", ())) & set(view.geoms):
            if view.model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_MESH:
                raise GpusimError(
                    f"camera {view.name}: renderer=mjwarp can't draw a mesh whose size differs"
                    f" between envs ({label(view.model, 'geom', geom)}). Use renderer=fused."
                )
        start_warp()
        model, config = _staged(view), view.config
        notice("MuJoCo Warp compiles its ray tracer at the first frame (a minute, then cached).")
        with on_torch_stream(device):
            try:
                per_env = {name: num_envs for name in view.geometry() if name in GEOMETRY}
                self._m = mjw.put_model(model, batch_sizes=per_env)
                self._d = mjw.make_data(model, num_envs, nconmax=1, njmax=1)
            except (NotImplementedError, ValueError) as error:
                raise GpusimError(
                    f"camera {view.name}: MuJoCo Warp can't load this model:"
                    f" {str(error).rstrip('.')}. Use renderer=fused."
                ) from error
            self._context = mjw.create_render_context(
                model,
                num_envs,
                cam_res=(config.width, config.height),
                render_rgb=bool({"rgb", "grey"} & set(config.outputs)),
                render_depth="depth" in config.outputs,
                render_seg="segmentation" in config.outputs,
                enabled_geom_groups=[0],
                use_shadows=config.shadows,
                cam_active=[0],
                background_color=(*SKY, 1.0),
            )
        if per_env:  # MuJoCo Warp places what is fixed only once
            wp.to_torch(self._m.body_weldid).fill_(1)
        self._qpos = wp.to_torch(self._d.qpos)
        self._qpos0 = self._qpos[0].clone()
        self._luma = torch.tensor(LUMA, device=device).view(3, 1, 1)

    @staticmethod
    def bytes_per_env(view: View) -> int:
        model, pixels = view.model, view.config.width * view.config.height
        data = 4 * (6 * model.nv**2 + 120 * model.nbody + 40 * model.ngeom)
        return Camera.bytes_per_env(view) + _SCRATCH_PER_PIXEL * pixels + data

    def _draw(self, qpos: Tensor, mask: Tensor, geometry: dict[str, Tensor]) -> None:
        m, d, context, frames = self._m, self._d, self._context, self.frames
        sound = qpos.isfinite().all(1)  # the envs share one tree of bounds, which a NaN would spoil
        self._qpos.copy_(torch.where(sound[:, None], qpos, self._qpos0))
        for name, value in geometry.items():
            wp.to_torch(getattr(m if name in GEOMETRY else d, name)).copy_(value)
        with on_torch_stream(self.device):
            mjw.kinematics(m, d)
            mjw.com_pos(m, d)
            mjw.camlight(m, d)
            if m.nflex:
                mjw.flex(m, d)
            mjw.refit_bvh(m, d, context)
            mjw.render(m, d, context)
        size = (self.num_envs, self.config.height, self.config.width)
        planes = []
        for output in self.config.outputs:
            if frames.depth is not None and output == "depth":
                depth = wp.to_torch(context.depth_data).view(size)
                assign(frames.depth, torch.where(depth > 0, depth, self.config.far), mask)
                planes.append((frames.depth * (255 / self.config.far) + 0.5).byte()[:, None])
            elif frames.segmentation is not None and output == "segmentation":
                number, kind = wp.to_torch(context.seg_data).view(*size, 2).unbind(-1)
                is_flex = kind == int(mujoco.mjtObj.mjOBJ_FLEX)
                assign(frames.segmentation, number + self.view.model.ngeom * is_flex.int(), mask)
                planes.append((frames.segmentation + 1).byte()[:, None])
            else:
                bgra = wp.to_torch(context.rgb_data).view(torch.uint8).view(*size, 4)
                rgb = bgra[..., :3].flip(-1).movedim(-1, 1)
                grey = output == "grey"
                planes.append(((rgb * self._luma).sum(1, True) + 0.5).byte() if grey else rgb)
        assign(frames.image, torch.cat(planes, 1), mask)


def _staged(view: View) -> mujoco.MjModel:
    """A copy of the model whose first camera is the view's, with the view's geoms in group 0."""
    if view.model.ncam:
        model = copy.copy(view.model)
    elif view.spec is not None:
        spec = view.spec.copy()
        spec.worldbody.add_camera()
        model = spec.compile()
    else:
        raise GpusimError(
            f"camera {view.name}: renderer=mjwarp can't add a camera to a compiled MjModel. Give"
            " make_sim an MjSpec or a path, or put any <camera> in the model."
        )
    config, modes = view.config, mujoco.mjtCamLight
    model.cam_mode[0] = modes.mjCAMLIGHT_TRACK if config.follow else modes.mjCAMLIGHT_FIXED
    model.cam_bodyid[0], model.cam_quat[0], model.cam_fovy[0] = view.body, view.quat, view.fov
    model.cam_pos[0] = model.cam_pos0[0] = view.pos
    mujoco.mju_quat2Mat(model.cam_mat0[0], model.cam_quat[0])
    model.cam_projection[0] = model.cam_sensorsize[0] = model.cam_distortion[0] = 0
    model.vis.map.znear = config.near / model.stat.extent
    model.vis.map.zfar = config.far / model.stat.extent
    if not model.nlight:  # MuJoCo's headlight is dim, as it expects other lights
        model.vis.headlight.ambient, model.vis.headlight.diffuse = [0.5] * 3, [0.6] * 3
    model.geom_group[:] = 1
    model.geom_group[view.geoms] = 0
    # No physics runs on this copy, so its options must not be what MuJoCo Warp refuses it for.
    model.opt.solver, model.opt.noslip_iterations = mujoco.mjtSolver.mjSOL_NEWTON, 0
    model.opt.integrator, model.opt.enableflags = mujoco.mjtIntegrator.mjINT_EULER, 0
    model.geom_contype[:] = model.geom_conaffinity[:] = 0
    return model
