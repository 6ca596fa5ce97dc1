"""Training of the pose stages, on whole arrays of poses rather than frame by frame."""
