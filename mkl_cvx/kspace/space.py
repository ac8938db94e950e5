"""K-space: the rows that stage one classifies, and the ways to choose them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import integer, positive, vector
from mkl_cvx._typing import Data, Floats, Ints, Seed
from mkl_cvx.data.callables import on_points
from mkl_cvx.data.matching import check_index
from mkl_cvx.data.views import as_views
from mkl_cvx.execution import Resources, check_dense
from mkl_cvx.kernels.bank import KernelBank, Kernels, as_bank, is_precomputed
from mkl_cvx.kernels.grams import Grams
from mkl_cvx.kspace.base_kernels import BaseKernels
from mkl_cvx.kspace.block import Block
from mkl_cvx.kspace.combined import Concatenated, Weighted, common_names
from mkl_cvx.kspace.fingerprint import Fingerprint
from mkl_cvx.kspace.given import GivenRows, column_names
from mkl_cvx.kspace.info import SpaceInfo
from mkl_cvx.kspace.neighbors import neighbors, triplets
from mkl_cvx.kspace.options import (
    ResourceOptions,
    SpaceOptions,
    check_names,
    flag,
    resources_of,
    rule_of,
    settled,
)
from mkl_cvx.kspace.pairs import Pairs, pairs_by
from mkl_cvx.kspace.rule import unit_sum
from mkl_cvx.kspace.selected import Chosen, Condition, checked_mask, distinct_positions
from mkl_cvx.kspace.source import ListedRows, RowSource
from mkl_cvx.kspace.sweeps import Sweeps

__all__ = ["KSpace", "SpaceOptions"]


class KSpace:
    """The rows a_t that stage one classifies, with weights c_t and margins a_t.mu + offset_t.

    For a pair t = (i, j), a_t = s_t (K_1(x_i, x_j), ..., K_p(x_i, x_j)), with s_t = +1 for the
    same class and -1 otherwise. The weights sum to 1. Build a space with `from_data` or
    `from_grams`, which both take the keyword arguments below, or with `from_rows`.

    Parameters
    ----------
    balanced : bool, default False
        Give same-class and different-class pairs half of the weight each.
    diagonal : bool, default False
        Include the pairs (i, i).
    point_weights : array of shape (n,), optional
        Make c_ij proportional to the product of the two points' weights. A point of weight 0
        changes nothing: no statistic of the kernels, no share, no sample and no neighbour.
    must_link, cannot_link : sequences of (i, j), optional
        Use just these pairs, with s = +1 and s = -1, in place of labels.
    targets : symmetric array of shape (n, n), or callable, optional
        Real targets T in place of labels: s = +1 where T > 0, else -1, and the offset is
        1 - abs(T). The hinge then asks for s K_mu >= abs(T), and the squared loss is (T - K_mu)^2.
        A callable ``f(i, j)`` gets two arrays of m positions and returns m values, the same every
        time.
    pair_weights : symmetric non-negative array of shape (n, n), or callable, optional
        Make c_ij proportional to these, times any point weights.
    groups : n labels, optional
        Points that depend on each other, such as the samples of one patient. A pair within a group
        has weight 0, and intervals and tests treat a group as one draw. Rows that share an ID are
        a group too, and so are exact copies of a row of continuous measurements;
        ``groups=range(n)`` says that all points are independent.
    memory : float, default 1e9
        The budget in bytes. Rows are kept if they fit in half of it, else recomputed in tiles.
        It shrinks to half of what the process has left, if that is less.
    n_threads : int, optional
        Threads for a sweep. By default large sweeps use every core that BLAS may use.
    tile : int, optional
        The side of a tile; by default up to 232, as the budget allows.
    max_work : float, default 2e11
        Refuse a sweep on this machine over more kernel values than this.
    client : dask.distributed.Client, optional
        Run sweeps on its cluster, where ``max_work`` does not apply.

    Attributes
    ----------
    names : list of p str
    info : SpaceInfo
    labels : array of shape (n,), or None
        The classes, numbered in order of appearance.

    References
    ----------
    A. Kumar, A. Niculescu-Mizil, K. Kavukcuoglu and H. Daumé. A binary classification
    framework for two-stage multiple kernel learning. ICML, 2012.

    Examples
    --------
    >>> import numpy as np
    >>> import mkl_cvx as mkl
    >>> x = np.array([1.0, 2.0, -3.0])
    >>> space = mkl.KSpace.from_grams([np.outer(x, x), np.ones((3, 3))], ["a", "a", "b"])
    >>> space
    <KSpace: 2 kernels on all 3 pairs of 3 points>
    >>> space.rows()[0]
    array([[ 2.,  1.],
           [ 3., -1.],
           [ 6., -1.]])
    """

    labels: Ints | None = None
    _kernels: BaseKernels | None = None  # given rows have none

    def __init__(
        self, kernels: BaseKernels | Grams, y: object = None, **options: Unpack[SpaceOptions]
    ) -> None:
        check_names("KSpace", options, SpaceOptions)
        kernels = kernels if isinstance(kernels, BaseKernels) else BaseKernels.of(kernels)
        resources, rule = resources_of(options), rule_of(kernels.n_points, y, options)
        pairs, v = pairs_by(rule, kernels.grams, resources), rule.point_weights
        self.names = kernels.names
        self._kernels = replace(kernels, point_weights=v, groups=rule.groups)
        self.sweeps = Sweeps(pairs, len(self.names), resources)
        n_classes = None
        if rule.labels is not None:
            self.labels = rule.labels.astype(np.intp)
            n_classes = int(np.count_nonzero(np.bincount(self.labels, v)))
        self.info = SpaceInfo(
            kernels.n_points,
            pairs.size,
            balanced=rule.balanced,
            diagonal=rule.diagonal,
            point_weights=v is not None,
            links=rule.links is not None,
            n_classes=n_classes,
            targets=rule.targets is not None,
            pair_weights=rule.pair_weights is not None,
            n_groups=None if rule.groups is None else int(rule.groups.max()) + 1,
            **kernels.facts(),
        )

    @classmethod
    def from_data(
        cls,
        X: Data,
        y: object = None,
        bank: KernelBank | Kernels = None,
        *,
        time_limit: float | None = None,
        **options: Unpack[SpaceOptions],
    ) -> KSpace:
        """All pairs of the points X. Rows are computed when needed.

        Parameters
        ----------
        X : array or DataFrame of shape (n, d), Views, or a sequence of n objects
        y : n labels of any type
        bank : KernelBank or list of kernels, optional
            An unfitted bank is copied and fitted on X. A fitted one keeps its statistics, which
            suits held-out points. By default, `default_kernels` on standardised columns.
        time_limit : float, optional
            Seconds for centring the kernels, which is a pass over all pairs. When they run out,
            this raises TimeoutError. A solve has a limit of its own.
        **options
            See `KSpace`.
        """
        check_names("from_data", options, SpaceOptions)
        seconds = None if time_limit is None else positive("time_limit", time_limit)
        resources, bank = resources_of(options, seconds), as_bank(bank)
        data = settled(X, y, options, is_precomputed(bank))
        X, y, options["groups"] = data.X, data.y, data.groups
        n = len(as_views(X, is_precomputed(bank)))
        rule = rule_of(n, y, options)  # so as to fail before fitting
        kernels = BaseKernels.from_data(X, bank, resources, rule.point_weights)
        options["client"] = resources.client  # the same connection, which has the points already
        space = cls(kernels, y, **options)
        # No other space has the kernels of a bank that was fitted here.
        return space if kernels.own_bank else space._fingerprinted()

    @classmethod
    def from_grams(
        cls,
        K: Data,
        y: object = None,
        names: Sequence[str] | None = None,
        **options: Unpack[SpaceOptions],
    ) -> KSpace:
        """All pairs, from Gram matrices used exactly as given: neither copied nor centred.

        Pairs of copies count like any others, though intervals and tests treat copies as one draw.

        Parameters
        ----------
        K : array of shape (n, n, p), or a list of p arrays of shape (n, n)
            May be float32 or memory-mapped. Leave it unchanged while the space is in use.
        y : n labels of any type
            If the matrices are DataFrames and y is a Series, their labels must agree.
        names : p str, optional
        **options
            See `KSpace`.
        """
        check_names("from_grams", options, SpaceOptions)
        data = settled(K, y, options, stack=True)
        options["groups"] = data.declared
        space = cls(BaseKernels.from_grams(data.X, names), data.y, **options)
        space._kernels = replace(space.kernels, groups=data.groups)
        return space._fingerprinted()

    @classmethod
    def from_rows(
        cls,
        A: ArrayLike,
        weights: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        **limits: Unpack[ResourceOptions],
    ) -> KSpace:
        """Rows of your own, with the margins ``A @ mu + offsets``. They refuse an intercept.

        Parameters
        ----------
        A : array or DataFrame of shape (m, p)
            It is copied if it fits in half of ``memory``; leave a larger one unchanged.
        weights : non-negative array of shape (m,), optional
            They are scaled to sum to 1. Equal by default.
        offsets : array of shape (m,), optional
        names : p str, optional
            By default a DataFrame's columns, or K0, K1, ...
        **limits
            ``memory``, ``n_threads``, ``tile``, ``max_work`` and ``client``; see `KSpace`.
        """
        check_names("from_rows", limits, ResourceOptions)
        resources = resources_of(limits)
        rows = GivenRows.checked(A, weights, offsets, resources)
        names = column_names(A, names, rows.A.shape[1])
        return cls._of(rows, names, SpaceInfo(0, rows.size, kind="given"), resources)

    @classmethod
    def concat(cls, spaces: Sequence[KSpace], shares: ArrayLike | None = None) -> KSpace:
        """The rows of several spaces in turn, so that the risk is sum_k shares[k] risk_k.

        Parameters
        ----------
        spaces : sequence of KSpace
            They need the same kernels, by name and order, but not the same points. Each keeps
            its own rows in memory or not; sweeps get the first one's limits, or any one's client.
        shares : non-negative array with an entry for each space, optional
            They are scaled to sum to 1. Equal by default.
        """
        spaces = [] if isinstance(spaces, KSpace) else list(spaces)
        if not spaces or not all(isinstance(space, KSpace) for space in spaces):
            raise TypeError("concat needs a list of one or more spaces: KSpace.concat([a, b]).")
        shares = np.ones(len(spaces)) if shares is None else vector("shares", shares, len(spaces))
        infos = [space.info for space in spaces]
        names = common_names([space.names for space in spaces], infos)
        kernels = next((space._kernels for space in spaces if space._kernels), None)
        same_points = kernels is not None and all(kernels.same_points(s._kernels) for s in spaces)
        has_pairs = same_points and all(s.sweeps.has_pairs and not s.info.weighted for s in spaces)
        parts = [space.sweeps.source for space in spaces]
        rows = Concatenated(parts, unit_sum(shares, "shares"), same_points, has_pairs)
        resources = max((s.resources for s in spaces), key=lambda r: r.client is not None)
        space = cls._of(rows, names, SpaceInfo.joined(infos), resources)
        space._kernels = kernels
        return space

    @property
    def kernels(self) -> BaseKernels:
        """The kernels among the points, which a row source reads."""
        if self._kernels is None:
            raise ValueError("Given rows come with no kernels, so they have no views or points.")
        return self._kernels

    @property
    def resources(self) -> Resources:
        """What a sweep may use."""
        return self.sweeps.resources

    @property
    def n_points(self) -> int:
        """The number of points, n; 0 for given rows."""
        return self.info.n_points

    @property
    def n_kernels(self) -> int:
        """The number of kernels, p."""
        return len(self.names)

    @property
    def n_pairs(self) -> int:
        """The number of unordered pairs, or of triplets or given rows."""
        return self.info.n_pairs

    @property
    def n_rows(self) -> int:
        """The number of rows: one for each pair, or two in a weighted space."""
        return self.sweeps.n_rows

    def where(self, keep: Callable[..., ArrayLike] | ArrayLike) -> KSpace:
        """Some of the pairs, in the same order, with their weights rescaled to sum to 1.

        The subspace shares this space's kernels, with their centring, and its numbering of the
        points. It costs at most a bit for each pair of this space, or a short list.

        Parameters
        ----------
        keep : callable, or boolean array of shape (n,)
            ``keep(i, j)`` gets two arrays of positions, with i <= j, and returns True for each
            pair (i[t], j[t]) to keep. For triplets it gets three. A mask keeps the pairs whose
            points are both in it; for given rows, it is a mask of the rows. A weighted space keeps
            both orders of a pair.

        Examples
        --------
        >>> import numpy as np
        >>> space = KSpace.from_grams([np.eye(4)], [0, 1, 0, 1])
        >>> site = np.array(["a", "a", "b", "b"])
        >>> space.where(lambda i, j: site[i] == site[j]).pairs()
        (array([0, 2]), array([1, 3]))
        """
        source = self.sweeps.source
        facts: dict[str, Any] = {"subset": True, "balanced": False, "sampled_from": None}
        if isinstance(source, GivenRows) and not callable(keep):
            return self.with_rows(source.masked(checked_mask(keep, source.size, "rows")), **facts)
        mask = None if callable(keep) else checked_mask(keep, self.n_points)
        check_index(self.kernels.X, keep, "keep")
        if not (subset := source.where(condition := Condition(mask, keep))):
            raise ValueError("where keeps no pair of positive weight; loosen its condition.")
        if mark := self.info._fingerprint:
            facts["_fingerprint"] = mark.among(condition.among(mark.points, self.sweeps.has_pairs))
        space = self.with_rows(subset[0], **facts)
        if mask is not None:
            v = self.kernels.point_weights
            space._kernels = replace(
                self.kernels, point_weights=np.where(mask, 1.0 if v is None else v, 0)
            )
        return space

    def select(self, kernels: Chosen) -> KSpace:
        """The same rows on some of the kernels, in the order given. No other is evaluated.

        Parameters
        ----------
        kernels : names or positions, one of them, a slice, or a boolean mask of shape (p,)
        """
        chosen, space = distinct_positions(kernels, self.names), copy.copy(self)
        space.names = [self.names[k] for k in chosen]
        if self._kernels is not None:
            space._kernels = self._kernels.selected(chosen)
        kappa = None if self.info.kappa is None else self.info.kappa[chosen]
        indefinite = tuple(name for name in self.info.indefinite if name in space.names)
        source, mark = self.sweeps.source.select(chosen), self.info._fingerprint
        mark = mark and Fingerprint.of(space.kernels.grams).among(mark.used)
        return space.with_rows(source, kappa=kappa, indefinite=indefinite, _fingerprint=mark)

    def pairs(self) -> tuple[Ints, ...]:
        """The points (i, j) of each row, as two arrays of shape (n_rows,) in the order of `rows`.

        Triplets give (i, j, l). No kernel is evaluated.
        """
        check_dense((4, self.n_rows))
        return tuple(self.sweeps.source.row_points())

    def sample(self, n_pairs: int, balanced: bool = False, random_state: Seed = None) -> KSpace:
        """A uniform sample of the pairs, triplets or rows, drawn without listing them all.

        None is drawn twice, and those drawn keep their relative weights. In a concatenation, each
        part gets its share of the sample and keeps its share of the weight. Points and listed rows
        of weight 0 are never drawn, so the sample is smaller if too few others are left.

        Parameters
        ----------
        n_pairs : int
        balanced : bool, default False
            Draw equally many same-class and different-class pairs. If one kind runs out, the
            other fills the sample, and each kind still carries half of the weight. With
            ``targets``, they are sought among at most max(10 n_pairs, 1,000,000) random pairs.
        random_state : int or generator, optional
        """
        balanced = flag("balanced", balanced)
        if integer("n_pairs", n_pairs, 2 if balanced else 1) > self.n_pairs:
            raise ValueError(
                f"Cannot sample {n_pairs:,} of {self.n_pairs:,} pairs without replacement; "
                "ask for fewer, or use the whole space."
            )
        rng = np.random.default_rng(random_state)
        rows = self.sweeps.source.sample(int(n_pairs), balanced, rng)
        sampled_from = self.info.sampled_from or self.n_pairs
        return self.with_rows(
            rows, sampled_from=sampled_from, balanced=balanced or self.info.balanced
        )

    def neighbors(self, k: int, mu: ArrayLike | None = None) -> KSpace:
        """The pairs in which one point is among the other's k nearest, sorted by (i, j).

        They keep their signs, offsets and relative weights. Nearness is the distance under the
        mean of the kernels that both points have, and a tie goes to the earlier point. Only this
        space's pairs of positive weight are searched, so on a sample the neighbours are the
        nearest of the sampled partners. A point that has fewer than k takes them all.

        Parameters
        ----------
        k : int
        mu : non-negative array of shape (p,), optional
            The kernels' weights in the mean that decides nearness. Equal by default.
        """
        pairs, k = self._searchable("neighbors"), integer("k", k)
        rows = neighbors(pairs, k, self._nearness(mu), self.info.balanced)
        return self.with_rows(rows, neighbors=k, sampled_from=None, diagonal=False)

    def triplets(self, k: int, mu: ArrayLike | None = None) -> KSpace:
        """Each i, with each of its k nearest same-class j and k nearest other-class l.

        The margin is d_mu(i, l)^2 - d_mu(i, j)^2. Rows are sorted by i, then j, then l, nearest
        first, and refuse an intercept. Nearness is as in `neighbors`; in a class of k points or
        fewer, j runs over all the others. With ``targets``, same-class means T > 0. Triplets
        count equally, or as v_i v_j v_l W_ij W_il with point weights v and pair weights W.

        Parameters
        ----------
        k : int
        mu : non-negative array of shape (p,), optional
            The kernels' weights in the mean that decides nearness. Equal by default.
        """
        pairs, k = self._searchable("triplets"), integer("k", k)
        rows = triplets(pairs, k, self._nearness(mu), self.kernels.point_weights)
        unused = dict.fromkeys(["balanced", "diagonal", "targets"], False)
        return self.with_rows(rows, kind="triplets", neighbors=k, sampled_from=None, **unused)

    def weighted(
        self, w: ArrayLike | Callable[[Data], ArrayLike], *, vectorized: bool | None = None
    ) -> KSpace:
        """The ordered pairs (i, j) with rows w_j a_ij, for a given weight function.

        All pairs come first as (i, j), and then again as (j, i). Offsets are not scaled, and an
        earlier w is replaced.

        Parameters
        ----------
        w : non-negative array of shape (n,), or callable
            A callable takes the X of `from_data` and returns n weights, or takes one point.
        vectorized : bool, optional
            Whether a callable takes all points. By default it is called once on them to see: it
            does if it returns one value for each.
        """
        self._require_pairs("w scales a pair (i, j) by w_j")
        if callable(w):
            if self.kernels.X is None:
                raise ValueError("A callable w needs points; use from_data, or pass w as an array.")
            known = None if vectorized is None else flag("vectorized", vectorized)
            w = on_points(w, self.kernels.X, known)
        values = vector("w", w, self.n_points)
        rows = Weighted(self.sweeps.source, values)
        return self.with_rows(rows, weighted=True, w_max=float(values.max()))

    def reweighted(self, v: ArrayLike) -> KSpace:
        """The same pairs, with each one's weight multiplied by v_i v_j, as a bootstrap needs.

        Pairs that get the weight 0 are left out. No kernel is centred again, and a balanced space
        stays balanced.

        Parameters
        ----------
        v : non-negative array of shape (n,)
        """
        v = unit_sum(vector("v", v, self.n_points), "entries of v") * self.n_points
        rows = self.sweeps.source.reweighted(v, self.info.balanced)
        space, old = self.with_rows(rows, point_weights=True), self.kernels.point_weights
        space._kernels = replace(self.kernels, point_weights=v if old is None else v * old)
        return space

    def with_rows(self, source: RowSource, **facts: Any) -> KSpace:
        """A space of the same points, with the rows of any source.

        Parameters
        ----------
        source : mkl_cvx.kspace.RowSource
        **facts
            The fields of `SpaceInfo` that change. A new kind of row names itself with ``kind=``.
        """
        if isinstance(source, ListedRows) and abs(source.weights.sum() - 1) > 1e-12:
            source = source.normalized()
        space = copy.copy(self)
        space.sweeps = Sweeps(source, self.n_kernels, self.resources)
        space.info = replace(self.info, n_pairs=source.size, **facts)
        return space

    def with_kernels(self, kernels: BaseKernels) -> KSpace:
        """The same choice of rows, with the values of other kernels of the same names.

        Parameters
        ----------
        kernels : mkl_cvx.kspace.BaseKernels
        """
        if (kernels.names, kernels.n_points) != (self.names, self.n_points):
            raise ValueError("The kernels need the names and the number of points of the space.")
        space = self.with_rows(self.sweeps.source.on(kernels.grams), **kernels.facts())
        space._kernels = kernels
        return space

    def blocks(self) -> Iterator[Block]:
        """The rows, a read-only block at a time, in the order of the tiles."""
        return self.sweeps.blocks()

    def rows(self) -> tuple[Floats, Floats]:
        """Every row at once: A of shape (n_rows, p) and the weights c of shape (n_rows,).

        All pairs come in the order of ``np.triu_indices(n, 1)``, or ``(n, 0)`` with the diagonal.
        """
        return self.sweeps.rows()

    def offsets(self) -> Floats:
        """What is added to each margin, shape (n_rows,), in the order of `rows`."""
        return self.sweeps.offsets()

    def view_weights(self, mu: ArrayLike) -> dict[str, float]:
        """Each view's share of sum_k abs(mu_k) trace(K_k); all are 0 if that sum is.

        Parameters
        ----------
        mu : array of shape (p,)
        """
        return self.kernels.view_weights(vector("mu", mu, self.n_kernels, signed=True))

    def __repr__(self) -> str:
        return f"<KSpace: {self.n_kernels} kernels on {self.info}>"

    @classmethod
    def _of(cls, rows: RowSource, names: list[str], info: SpaceInfo, limits: Resources) -> KSpace:
        space = cls.__new__(cls)
        space.names, space.info, space.sweeps = names, info, Sweeps(rows, len(names), limits)
        return space

    def _fingerprinted(self) -> KSpace:
        """Record in a new space what it takes to recognise its points among held-out ones."""
        mark, source = Fingerprint.of(self.kernels.grams), self.sweeps.source
        used = self.kernels.units()[mark.points] >= 0
        if self.info.links:
            used &= np.isin(mark.points, source.row_points())
        self.info = replace(self.info, _fingerprint=mark.among(used))
        return self

    def _require_pairs(self, why: str) -> None:
        if not self.sweeps.has_pairs:
            raise ValueError(
                f"{why}, so it has no meaning for triplets, given rows, or a concatenation of "
                "spaces that are weighted or have different points. Weight each space of pairs "
                "before concat, or scale the rows and use from_rows."
            )

    def _nearness(self, mu: ArrayLike | None) -> Floats:
        p = self.n_kernels
        return np.ones(p) if mu is None else p * unit_sum(vector("mu", mu, p), "entries of mu")

    def _searchable(self, method: str) -> Pairs:
        if not isinstance(source := self.sweeps.source, Pairs):
            raise ValueError(
                f"{method} searches pairs of one set of points, but this space has {self.info}. "
                "Call it on a space from from_data or from_grams, before weighted or concat."
            )
        return source
