"""Tables to matrices: which columns correspond, what kind each is, and how it is encoded."""
