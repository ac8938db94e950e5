"""The method for thousands of kernels in use, which needs no matrix of kernels by kernels."""
