"""The fit and predict jobs, and the recipe that a model file carries from one to the other."""
