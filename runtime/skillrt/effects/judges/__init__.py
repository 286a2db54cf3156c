"""Model judges: their adapters, the validation of their replies, and dispatch among them."""
