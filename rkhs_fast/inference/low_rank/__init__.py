"""The tests in time linear in the rows, on Nyström features."""
