"""Models of tags: their methods, training and evaluation, all on `Tagger` in `classifier/tags.py`."""
