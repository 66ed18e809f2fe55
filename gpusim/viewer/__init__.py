"""One env at play: what drives it, and the live view of it in a browser."""
