"""A dataset on one HTML page."""
