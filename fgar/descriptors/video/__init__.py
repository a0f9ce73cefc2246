"""The output of a large video network, for windows of a few seconds."""
