"""The classes that a file may hold, by tag. These tables are the file format."""

from mkl_cvx.learn.storage.tags import estimators, kernels, programs, spaces

TAGS = kernels.TAGS | spaces.TAGS | programs.TAGS | estimators.TAGS
