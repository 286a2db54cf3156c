"""Lowers the model to the forms that code generation and the verifier share."""
