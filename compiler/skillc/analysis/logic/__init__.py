"""Guards as formulas, the solver that decides them, and the search for inputs that satisfy them."""
