"""Night as a set of real photos shows it: the `matched` recipe, and its fit."""
