"""`pumice doctor`."""
