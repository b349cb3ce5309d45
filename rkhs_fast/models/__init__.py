"""scikit-learn estimators, and the file that stores them. They validate, delegate and store."""
