"""The second step of import, for tasks that walk: a free trunk, feet and a stance."""
