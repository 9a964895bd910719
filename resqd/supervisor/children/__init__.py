"""The supervisor's child processes: starting them, watching them and ending them."""
