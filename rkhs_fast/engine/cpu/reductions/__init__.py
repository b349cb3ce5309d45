"""What can be done with tiles. Each file holds one task function and the call that runs it."""
