"""Envs served to another process or machine."""

from gpusim.errors import import_extra

import_extra("grpc", "serve", "Serving an env")
