"""What machines and runs offer to the Python program that hosts them."""
