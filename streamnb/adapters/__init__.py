"""The Classifier in other libraries' clothes. Each module needs its library, and no other does."""
