"""How a call runs: its settings, its share of the node, its progress, and the files it writes."""
