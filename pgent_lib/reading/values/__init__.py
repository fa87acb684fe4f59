"""Cells to typed values. Each function also says which cells it could not trust."""
