"""Running one network: in PyTorch or OpenVINO, whole or in tiles."""
