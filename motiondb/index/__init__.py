"""What is derived from the clips in order to search them: trees, sketches and filter fields."""
