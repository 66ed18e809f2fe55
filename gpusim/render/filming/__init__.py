"""Pictures and videos for people to watch."""
