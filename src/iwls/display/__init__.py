"""Numbers and tables as people read them. Nothing here knows about models."""

from iwls.display.tables import html_table, latex_table, markdown_table, text_table

__all__ = ["html_table", "latex_table", "markdown_table", "text_table"]
