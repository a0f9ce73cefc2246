"""Local descriptors of motion: dense trajectories with HOG, HOF and MBH."""
