"""Text and table to IR: the steps in order, and the checks of the whole model."""
