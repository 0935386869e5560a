"""Predicting a number: training, answers and results, built on a classifier of the ranges of that number."""
