"""Edit a directory's table of observations, and migrate its labels accordingly."""
