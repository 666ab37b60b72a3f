"""Plain values that every layer shares. Importing them is cheap: no NumPy, Numba or Redis."""
