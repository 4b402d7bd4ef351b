"""Changing what is stored: importing, sheets and merging."""
