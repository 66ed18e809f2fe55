"""Import for an arm that grasps: its gripper, its grasp point and its workspace."""
