"""CPU loops over NumPy arrays, compiled by Numba. Callers check shapes and index ranges."""
