"""The speed benchmark: our engines beside general solvers on the plain big-M model."""
