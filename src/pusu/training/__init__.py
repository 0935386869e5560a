"""From rows to a `Classifier`: counting, choosing interactions, fitting the weights, and later updates."""
