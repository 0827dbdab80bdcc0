"""Tables that are simulated from a model, and the true values behind them."""
