"""Regions of a 3D ResNet's last feature map, as local descriptors.

Only `network`, `weights` and `tuning` need torch. They are imported after `require_torch`.
"""
