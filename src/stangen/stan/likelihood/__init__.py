"""The likelihood of one outcome."""
