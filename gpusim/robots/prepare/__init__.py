"""The second step of import: what every task needs of a robot, and what an arm does."""
