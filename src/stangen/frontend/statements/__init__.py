"""What each line of a model is, as far as the text alone can tell."""
