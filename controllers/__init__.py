"""Who plays: controllers, their memory and the models behind them."""
