"""What a posterior is worth: convergence, fit, cross-validation, and which rates the data determine."""
