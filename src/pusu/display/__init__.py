"""Results as blocks, and their renderers for the terminal, for HTML and for pictures. Nothing here knows a model."""
