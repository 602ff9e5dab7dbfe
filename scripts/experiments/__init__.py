"""The experiments behind the manual's figures. The scripts beside this package run them."""
