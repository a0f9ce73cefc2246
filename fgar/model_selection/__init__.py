"""The splitter, the descriptor selector and the calibrator, independent of any encoder."""
