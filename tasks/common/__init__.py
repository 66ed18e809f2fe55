"""Terms for any robot."""
