"""From a float graph and samples to an int16 graph of known accuracy."""
