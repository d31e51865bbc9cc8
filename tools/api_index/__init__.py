"""Reads real releases to make the index. A diagnosis never imports this."""
