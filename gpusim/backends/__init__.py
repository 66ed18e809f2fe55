"""The `Simulator` interface and its implementations. Each engine loads when it is first used."""
