"""The facts about a K-space that a result carries with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.kspace.fingerprint import Fingerprint


@dataclass(frozen=True)
class SpaceInfo:
    """How a K-space was built.

    Attributes
    ----------
    n_points, n_pairs : int
        Pairs are counted unordered, and a triplet or a given row as one. Given rows have no points.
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
    kind : str
        What the rows are: "pairs", "triplets", "given", "concatenated", or another source's noun.
        A `PointSpace` has "points", and no pairs.
    targets, pair_weights : bool
        Whether those were given.
    neighbors : int or None
        The k of `KSpace.neighbors` or `KSpace.triplets`.
    n_incomplete : int
        How many of the points lack a view. Their nearness rests on the views that they have.
    n_groups : int or None
        How many groups the points are in, if they are in any.
    subset : bool
        Whether ``where`` chose the rows.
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
    kind: str = "pairs"
    targets: bool = False
    pair_weights: bool = False
    neighbors: int | None = None
    n_incomplete: int = 0
    n_groups: int | None = None
    subset: bool = False
    # By which `risk_interval` recognises these points. It is not saved with a model.
    _fingerprint: Fingerprint | None = field(default=None, repr=False, compare=False)

    @staticmethod
    def joined(infos: Sequence["SpaceInfo"]) -> "SpaceInfo":
        """The facts about several spaces together."""
        kappas = [info.kappa for info in infos if info.kappa is not None]
        return SpaceInfo(
            n_points=max(info.n_points for info in infos),
            n_pairs=sum(info.n_pairs for info in infos),
            kappa=np.max(kappas, axis=0) if len(kappas) == len(infos) else None,
            indefinite=tuple(dict.fromkeys(name for info in infos for name in info.indefinite)),
            kind="concatenated",
            n_incomplete=max(info.n_incomplete for info in infos),
        )

    @property
    def plain(self) -> bool:
        """Whether the rows are those of TS-MKL: pairs, with signs, chosen blind to the kernels."""
        chosen = self.targets or self.pair_weights or self.neighbors or self.n_groups or self.subset
        return self.kind == "pairs" and not chosen

    @property
    def uniform(self) -> bool:
        """Whether every pair i < j that is present, and no other, counts equally."""
        uneven = self.balanced or self.point_weights or self.links or self.diagonal
        return self.plain and not uneven

    def __str__(self) -> str:
        if self.kind == "points":
            what = "with targets" if self.targets else f"of {self.n_classes} classes"
            return f"{self.n_points:,} points {what}" + ", with weights" * self.point_weights
        noun = {"given": "given rows", "concatenated": "concatenated rows"}.get(
            self.kind, self.kind
        )
        rows = f"{self.n_pairs:,} {'linked ' if self.links and noun == 'pairs' else ''}{noun}"
        if self.subset:
            rows = f"a subset of {rows}"
        elif self.sampled_from is not None:
            rows = f"this sample of {self.n_pairs:,} of the {self.sampled_from:,} {noun}"
        elif noun == "pairs" and not (self.links or self.neighbors):
            rows = f"all {rows}"
        policies = {
            f"from each point's {self.neighbors} nearest": bool(self.neighbors),
            "with targets": self.targets,
            "balanced": self.balanced,
            "with the diagonal": self.diagonal,
            "with point weights": self.point_weights,
            "with pair weights": self.pair_weights,
            f"between {self.n_groups} groups": bool(self.n_groups),
            "in both orders, weighted": self.weighted,
        }
        points = f" of {self.n_points:,} points" if self.n_points else ""
        points += f" ({self.n_incomplete:,} with a view missing)" if self.n_incomplete else ""
        return ", ".join([rows + points, *filter(policies.get, policies)])
