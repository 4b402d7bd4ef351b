"""`search`: the stored clips that move most like a query."""
