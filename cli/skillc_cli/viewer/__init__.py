"""`skillc view`: read-only pages of a store's runs, served on the loopback address."""
