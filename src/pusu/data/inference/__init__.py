"""The first pass of training, which settles the schema."""
