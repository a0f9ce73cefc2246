"""The types, settings and errors that all other layers share."""
