"""`find`: the ranges inside stored takes that move like a query."""
