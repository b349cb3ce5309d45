"""What can be proved about kernels and their estimates."""
