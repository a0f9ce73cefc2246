"""Cross-validation, metrics, saved runs, and parameter studies."""
