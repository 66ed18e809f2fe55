"""A geom's colour. No ray meets a geom that is fully transparent."""

import mujoco

DEFAULT_RGBA = (0.5, 0.5, 0.5, 1.0)  # any other overrides the geom's material


def rgba(model: mujoco.MjModel, geom: int) -> list[float]:
    own, material = model.geom_rgba[geom], model.geom_matid[geom]
    use_material = material >= 0 and tuple(own) == DEFAULT_RGBA
    return (model.mat_rgba[material] if use_material else own).clip(0, 1).tolist()
