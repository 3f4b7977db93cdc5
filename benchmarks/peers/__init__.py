"""The implementations that are timed, Pumice among them."""
