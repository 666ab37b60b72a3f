"""Mail and text to features. Pure: no I/O, and nothing here knows the model's counters."""
