"""Cameras, pictures and videos. None of them needs OpenGL or a display."""
