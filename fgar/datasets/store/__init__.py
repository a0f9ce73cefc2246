"""The database representation of a label store. `fgar.labelling` edits the labels."""
