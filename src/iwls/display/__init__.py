"""Numbers and tables as people read them. Nothing here knows about models."""
