"""Threads, the cluster, memory, BLAS, the random stream and safe writing."""
