"""The facts about a K-space that a result carries with it."""

from dataclasses import dataclass

from mkl_cvx._typing import Floats


@dataclass(frozen=True)
class SpaceInfo:
    """How a K-space was built.

    Attributes
    ----------
    n_points, n_pairs : int
        Pairs are counted unordered.
    sampled_from : int or None
        The number of pairs that a sample was drawn from; None if the pairs are not a sample.
    balanced, diagonal, point_weights, links, weighted : bool
        The pair policies in force.
    fitted_kernels : bool or None
        Whether statistics of these very points went into the kernels; None if unknown.
    kappa : array of shape (p,), or None
        Bounds on the kernels over the whole domain; see `KernelBank`.
    indefinite : tuple of str
        The kernels found not to be positive semi-definite.
    n_classes : int or None
    w_max : float
        The largest w of a weighted space.
    """

    n_points: int
    n_pairs: int
    sampled_from: int | None = None
    balanced: bool = False
    diagonal: bool = False
    point_weights: bool = False
    links: bool = False
    weighted: bool = False
    fitted_kernels: bool | None = None
    kappa: Floats | None = None
    indefinite: tuple[str, ...] = ()
    n_classes: int | None = None
    w_max: float = 1.0

    @property
    def uniform(self) -> bool:
        """Whether every pair i < j that is present, and no other, counts equally."""
        return not (self.balanced or self.point_weights or self.links or self.diagonal)

    def __str__(self) -> str:
        pairs = f"{self.n_pairs:,} {'linked ' if self.links else ''}pairs"
        if self.sampled_from is not None:
            pairs = f"this sample of {self.n_pairs:,} of the {self.sampled_from:,} pairs"
        elif not self.links:
            pairs = f"all {pairs}"
        policies = {
            "balanced": self.balanced,
            "with the diagonal": self.diagonal,
            "with point weights": self.point_weights,
            "in both orders, weighted": self.weighted,
        }
        return ", ".join([f"{pairs} of {self.n_points:,} points", *filter(policies.get, policies)])
