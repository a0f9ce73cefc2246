"""Supervised models: classifiers of clips and of time steps, and their explanations."""
