"""The Lipschitz linear programs, solved in their transport form.

Mass moves from sources to sinks, either along an arc at the cost of its length or through a hub
at a fixed toll. With a high toll that is the Wasserstein distance, and the Dudley metric is the
best trade between toll and length. The flows' duals are the values of the Lipschitz function.
docs/architecture.md follows one solve through these files.
"""
