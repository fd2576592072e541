"""Choosing what a dataset holds, and on which side of a split."""
