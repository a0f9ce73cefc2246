"""Active learning, similarity search, and the label store."""
