"""The one SMO solver (Platt, 1998) behind every support vector machine.

It minimises ½ βᵀKβ − targetsᵀβ subject to Σβ = 0 and low ≤ β ≤ high. The negative gradient is
targets − Kβ. I_up holds the variables that can rise and I_low those that can fall, and the KKT gap
is the highest negative gradient in I_up less the lowest in I_low (Keerthi et al., 2001).
"""
