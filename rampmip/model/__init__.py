"""What is solved and what is returned: problem, options, presolve, solve state and result."""
