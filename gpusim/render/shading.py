"""A pixel's colour: a sun, a lamp on the camera, ambient light, and a haze that hides `far`."""

import math
from dataclasses import dataclass

from gpusim.codegen import Scalar, absolute, clamp, floor, maximum, sincos, where
from gpusim.config.camera import CameraConfig
from gpusim.physics.algebra import Vec3
from gpusim.physics.rays.shapes import Ray, reciprocal
from gpusim.render.view import View

_TO_LIGHT = Vec3(0.35, -0.35, 0.87).unit()
_AMBIENT, _SUN, _HEADLIGHT = 0.3, 0.45, 0.35
_ELEVATIONS = math.radians(20), math.radians(85)  # of a random sun
_SQUARE = 0.5  # m: the side of a chequer


@dataclass(frozen=True)
class Appearance:
    """An env's random numbers, each in [0, 1).

    A geom's random colour is the fractional part of `first + (id + 1) * step`. That is uniform, and
    independent of any other geom's, with no memory per geom. The sky has the id -1.
    """

    first: Vec3 = Vec3()
    step: Vec3 = Vec3()
    azimuth: Scalar = 0.0
    elevation: Scalar = 0.0
    ambient: Scalar = 0.0
    sun: Scalar = 0.0


@dataclass(frozen=True)
class Surface:
    """What a ray meets first."""

    depth: Scalar
    geom: Scalar = -1.0
    colour: Vec3 = Vec3()
    normal: Vec3 = Vec3()  # in the camera's frame, of any length


def to_light(config: CameraConfig, drawn: Appearance) -> Vec3:
    """In the world's axes."""
    if not config.random_light:
        return _TO_LIGHT
    low, high = _ELEVATIONS
    up, level = sincos(low + (high - low) * drawn.elevation)
    y, x = sincos(math.tau * drawn.azimuth)
    return _mix(_TO_LIGHT, Vec3(x * level, y * level, up), config.random_light).unit()


def paint(config: CameraConfig, drawn: Appearance, geom: Scalar, colour: Vec3) -> Vec3:
    random = Vec3(*(x - floor(x) for x in drawn.first + drawn.step * (geom + 1.0)))
    return _mix(colour, random, config.random_colours)


def chequer(view: View, ray: Ray, distance: Scalar) -> Scalar:
    """Squares fade out as they shrink to the size of a pixel, where they would flicker."""
    point = ray.at(distance) * (1.0 / _SQUARE)
    half = 0.5 * (floor(point.x) + floor(point.y))
    footprint = distance * (view.pixel_size / _SQUARE) * absolute(reciprocal(ray.direction.z))
    return 1.0 + (4.0 * (half - floor(half)) - 1.0) * view.contrast * maximum(1.0 - footprint, 0.0)


def shade(view: View, drawn: Appearance, seen: Surface, direction: Vec3, sun: Scalar) -> Vec3:
    """`sun` is the cosine of its angle to the surface, or 0 in the shade."""
    config = view.config
    ambient, direct = (1.0 + (x - 0.5) * config.random_light for x in (drawn.ambient, drawn.sun))
    lamp = absolute(seen.normal.unit().dot(direction.unit()))
    lit = seen.colour * (_AMBIENT * ambient + _SUN * direct * sun + _HEADLIGHT * lamp)
    sky = paint(config, drawn, -1.0, Vec3(*view.sky))
    colour = _mix(lit, sky, maximum(seen.depth * (2.0 / config.far) - 1.0, 0.0))
    return where(seen.geom < 0.0, sky, Vec3(*(clamp(c, 0.0, 1.0) for c in colour)))


def _mix(a: Vec3, b: Vec3, share: Scalar) -> Vec3:
    return a + (b - a) * share
