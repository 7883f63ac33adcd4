"""The forest's compiled kernels."""
