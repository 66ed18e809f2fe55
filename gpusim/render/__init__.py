"""Pictures, videos and a live view of a robot. None of them needs OpenGL or a display."""
