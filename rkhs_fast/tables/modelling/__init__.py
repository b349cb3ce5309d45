"""The fit and predict jobs, and the encoding that a model file carries from one to the other."""
