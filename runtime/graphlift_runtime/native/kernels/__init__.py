"""Small kernels that are not nests of independent iterations."""
