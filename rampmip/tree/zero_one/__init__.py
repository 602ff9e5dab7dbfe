"""The search for the zero-one loss: cones of predictors, nested frames, and conflicts."""
