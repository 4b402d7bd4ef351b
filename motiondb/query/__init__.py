"""What all queries share: the request, its filters and scope, and the results."""
