"""LOO and K-fold, and the ranking of fits by them."""
