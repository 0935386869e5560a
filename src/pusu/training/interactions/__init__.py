"""Chooses, on the sample, the features of several columns: combinations, then pairs, then a forest."""
