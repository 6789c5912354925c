"""The estimators, a folder for each. `interface.py` says what one offers, and `registry.py` lists them."""
