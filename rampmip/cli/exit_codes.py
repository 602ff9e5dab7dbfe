"""The command's exit codes, besides 0 for optimal or valid."""

BAD_INPUT = 2
STOPPED_EARLY = 3
REJECTED = 4
INTERRUPTED = 130  # Ctrl-C when there is no result to print
