"""One file for each way of reducing tiles: its device code, and the job that runs it."""
