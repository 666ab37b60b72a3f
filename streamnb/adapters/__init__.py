"""The Classifier for asyncio, River and scikit-learn. Only its own adapter imports a library."""
