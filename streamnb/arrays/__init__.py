"""The array forms of a batch, which features, rules and the store hand to each other."""
