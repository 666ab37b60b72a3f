"""The subjects measured. A part is a function that takes a Bench and yields Tables."""
