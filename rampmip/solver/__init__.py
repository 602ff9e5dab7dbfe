"""The solve pipeline, signal handling, regularisation paths and scoring."""
