"""Stores tuned results on disk and looks them up. None of it needs a GPU or the `tune` extra."""
