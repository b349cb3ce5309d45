"""Learning under a Lipschitz or sup norm, solved as transport (von Luxburg and Bousquet, 2004).

The program is to minimise Σ pᵢ (tᵢ − f(xᵢ))₊ + Σ qⱼ (f(xⱼ) − tⱼ)₊ + a·L + b·c over functions with
Lipschitz constant L and bound c. Rows that pull f up are sources, and rows that pull it down are
sinks. At fixed L and c the dual is the flow problem of `solvers/transport`, in which a unit of
mass gains tᵢ − tⱼ − L·distance by taking an arc instead of the root. The least loss is convex in
L and c, and each flow gives a subgradient cut below it.
"""
