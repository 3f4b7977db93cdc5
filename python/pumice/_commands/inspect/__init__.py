"""`pumice inspect`: what a module holds, as text or as a page."""
