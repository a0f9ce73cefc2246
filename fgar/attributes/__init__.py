"""The paper's mathematics on plain arrays: descriptors to one vector per clip, to class scores.

Equation numbers are those of Yenduri et al. (2022). An *attribute* is a component of the Gaussian
mixture. Shapes are written with `n_mixtures` (the paper's Q components), `n_dimensions` (the
descriptor's D dimensions) and `rank` (the R factors).
"""
