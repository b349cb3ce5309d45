"""The test behind `compare`: many views of the pooled rows, and one set of permutations.

No view sees which sample a row came from, and each reduces to a few sums for every bin of rows.
Permuting the bins therefore calibrates them all at once, exactly, in time linear in the rows.
"""
