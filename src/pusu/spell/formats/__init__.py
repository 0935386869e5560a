"""A module for each format, with a function that masks everything in a text that is not prose."""
