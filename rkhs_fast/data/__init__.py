"""Users' arrays and numbers on their way in. The layers above trust what comes out of here."""
