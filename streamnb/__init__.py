"""A naive Bayes classifier that learns while it runs."""
