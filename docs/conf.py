"""Sphinx's settings. `make docs` builds the site in build/docs."""

project = html_title = "gpusim"
extensions = ["myst_parser"]
myst_heading_anchors = 4  # so that a link to a heading works here as it does in the repository
html_theme = "furo"
html_show_copyright = False
