"""Student's t distribution."""


def compute_critical_t(degrees_of_freedom: int) -> float:
    """Return the critical value of a two-sided 95% confidence interval, in standard errors."""
    from scipy.special import stdtrit  # Slow to import.

    return float(stdtrit(degrees_of_freedom, 0.975))
