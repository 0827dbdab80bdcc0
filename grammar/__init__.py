"""The grammar of the model language."""
