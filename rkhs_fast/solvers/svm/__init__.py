"""The one SMO solver behind every support vector machine.

It minimises ½ βᵀKβ − targetsᵀβ subject to Σβ = 0 and low ≤ β ≤ high. With slope = targets − Kβ,
the KKT gap is the highest slope where β can rise less the lowest where it can fall.
"""
