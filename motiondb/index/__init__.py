"""What is derived from the clips in order to search them: trees, codes and filter fields."""
