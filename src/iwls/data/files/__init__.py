"""Reading data files as people really save them."""

from iwls.data.files.reading import read, read_every_row

__all__ = ["read", "read_every_row"]
