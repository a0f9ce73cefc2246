"""One reader per format. Each adds entries to `ParsedLabels`; validation is a later step."""
