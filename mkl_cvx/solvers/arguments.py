"""A risk's argument, as an affine function of some entries of the flat vector x."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from mkl_cvx._typing import Floats, Ints


class Argument(NamedTuple):
    """matrix @ x[columns] + offset; or x[columns] itself, if there is no matrix."""

    columns: Ints
    matrix: sparse.csc_array | None = None
    offset: Floats | float = 0.0

    @staticmethod
    def of(parts: Sequence[cp.Expression], entries: Mapping[int, Ints]) -> "Argument":
        """Affine expressions end to end. Their variables have the value 0, and these entries."""
        if len({part.id for part in parts if isinstance(part, cp.Variable)}) == len(parts):
            return Argument(np.concatenate([entries[part.id] for part in parts]))
        size = sum(map(len, entries.values()))
        slopes = sparse.vstack([_slopes(part, entries, size) for part in parts], format="csr")
        slopes.eliminate_zeros()
        offset = np.concatenate([np.ravel(part.value) for part in parts]).astype(float)
        read = np.append(slopes.indices, np.zeros(int(not slopes.nnz), np.intp))
        columns = read[np.sort(np.unique(read, return_index=True)[1])]
        one_each = len(columns) == len(offset) and (np.diff(slopes.indptr) == 1).all()
        if one_each and (slopes.data == 1).all() and not offset.any():
            return Argument(columns)
        return Argument(columns, sparse.csc_array(slopes[:, columns]), offset)

    def at(self, x: Floats) -> Floats:
        return self.along(x) + self.offset

    def along(self, d: Floats) -> Floats:
        """What a step adds to the argument."""
        return d[self.columns] if self.matrix is None else self.matrix @ d[self.columns]

    def pulled(self, g: Floats) -> Floats:
        """A gradient in the argument, as one in the columns."""
        return g if self.matrix is None else self.matrix.T @ g

    def pulled_sizes(self, sizes: Floats) -> Floats:
        """The same for a bound on the size of each entry."""
        return sizes if self.matrix is None else abs(self.matrix).T @ sizes

    def hessian(self, own: Callable[[Ints], Floats], places: Ints) -> Floats:
        """The Hessian on some places among the columns, from that on entries of the argument."""
        if self.matrix is None:
            return own(places)
        part = self.matrix[:, places]
        rows = np.unique(part.indices).astype(np.intp)
        part = part[rows]
        return np.asarray(part.T @ (part.T @ own(rows)).T)


def _slopes(part: cp.Expression, entries: Mapping[int, Ints], size: int) -> sparse.csr_array:
    """The Jacobian of an affine expression, shape (part.size, size)."""
    total = sparse.csr_array((part.size, size))
    for variable, gradient in part.grad.items():
        found = sparse.coo_array(gradient if sparse.issparse(gradient) else np.atleast_2d(gradient))
        places = found.col, entries[variable.id][found.row]
        total += sparse.csr_array((found.data, places), shape=total.shape)
    return total
