"""The Lipschitz linear programs, solved in their transport form.

Mass moves from sources to sinks, either along an arc at the cost of its length or through a root
node at a fixed `threshold`, which truncates the distance (Pele and Werman, 2009). As a big-M cost,
the threshold gives the Wasserstein distance. The Dudley metric is the best trade between threshold
and length. The flows' duals are the values of the Lipschitz function.
docs/architecture.md follows one solve through these files.
"""
