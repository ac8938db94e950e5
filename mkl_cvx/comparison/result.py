"""The outcome of a comparison, and its files."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from mkl_cvx._checks import choice, listing
from mkl_cvx._files import Ours, PathLike, check_folder, check_writable, opens_with, replacing
from mkl_cvx.comparison import statistics, tables
from mkl_cvx.comparison.grid import Levels, combinations, labelled, select, stacked

_FRAMES = ("results", "summary", "pairwise", "weights", "view_weights", "predictions")
FILES = (*(f"{name}.csv" for name in _FRAMES), "table.md", "table.tex", "report.html")
# With a grid, the second figure takes the place of the first.
RANKS, CURVES = "critical_difference.pdf", "curves.pdf"

# In a report's folder we choose the names, so only a file that is exactly as we left it may be
# replaced. This one lists their checksums.
_CHECKSUMS = ".mkl_cvx.checksums"
# A file that the user names may be replaced if it is of the same kind.
_CSV = opens_with(
    "dataset,method,(.*,)?split,score,kernels_?,lam_?,C_?,gap,seconds,(.*,)?unproved\n"
)
_MARKDOWN = opens_with(
    r"(\| data set \| (.* \| )?method \| score \| vs .*\n(\|.*\n)+"
    r"|(\|.*\n)+\nHeld-out .*Holm.*\n)\Z"
)
_LATEX = opens_with(
    r"\\begin\{tabular\}\{l+r+\}\n\\\w+\n(data set & (.* & )?method & score & vs (.*\n)+"
    r"\\end\{tabular\}|(.*\n)+\\end\{tabular\}\n% Held-out .*Holm.*)\n\Z"
)
_HTML = opens_with(r"\s*<!doctype html>\n(<.*\n)+<title>MKL comparison</title>")


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    r"""Runs, their summary, and tests across data sets. A higher score is always better.

    Each ``to_`` method returns its text, and writes it too if given a path. No file is replaced
    but an earlier one of ours.

    With a ``grid``, every DataFrame has a column for each factor, and ranks and tests are computed
    within each combination. A column that a factor displaces gets a trailing underscore: ``lam_``
    is the lam in use, and ``n_train_`` the actual number of training rows.

    Attributes
    ----------
    results : DataFrame
        A row for each data set, method and split: ``score``, ``kernels`` kept, the chosen ``lam``
        and ``C`` (the median, if each output has its own), the ``gap``, ``seconds``, ``n_train``,
        ``n_test``, ``seed``, any ``error``, and whether the weights are ``unproved``. Given a list
        of scorers, it has a column for each, and ``score`` is the first.
    summary : DataFrame
        A row for each data set and method: ``mean`` and ``std`` of the score, its paired
        ``difference`` from the baseline, that difference's ``p_value`` by the corrected
        resampled t-test, and ``p_holm``, adjusted over the methods on that data set. All are NaN
        if a split has no score. ``failed`` and ``unproved`` count such runs.
    settings : dict
        The seed, the splits, the tuning and the versions of the libraries.
    weights : DataFrame
        A row for each run and ``kernel``: its ``weight``, and its ``share`` of the sum of the
        absolute weights.
    view_weights : DataFrame
        A row for each run and ``view``, with its ``share``.
    predictions : DataFrame
        A row for each run and test ``row`` (a position in X), with the ``truth`` and the
        ``prediction``; for each ``output`` too, if y has several. Data with IDs add ``id``.
    baseline_results : DataFrame
        The rows of the baseline, like those of ``results``, whether or not it was listed.
    notes : dict from a data set's name to a list of str
        What was done to the data, such as samples dropped, copies grouped and blank cells filled,
        and which methods' weights were given.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> found = mkl.compare({"iris": mkl.read_data("iris")}, {"$K$ & co": "uniform"}, cv=2, C=1)
    >>> print(found.to_latex(wide=True, math=True).splitlines()[2])
    data set & $K$ \& co \\
    """

    results: pd.DataFrame
    summary: pd.DataFrame
    settings: dict[str, Any]
    weights: pd.DataFrame = field(default_factory=pd.DataFrame)
    view_weights: pd.DataFrame = field(default_factory=pd.DataFrame)
    predictions: pd.DataFrame = field(default_factory=pd.DataFrame)
    baseline_results: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: dict[str, list[str]] = field(default_factory=dict)

    @property
    def grid(self) -> dict[str, list[Hashable]]:
        """The levels of each factor; empty if there was no grid."""
        return dict(self.settings.get("grid", {}))

    @property
    def scores(self) -> pd.DataFrame:
        """The mean scores, as a DataFrame of data sets by methods; a grid adds to its index.

        A method that lacks a score on any split gets NaN, as a mean over other splits than its
        rivals' would not be fair. It then has no rank, and is in no test across data sets.
        """
        if not self.grid:
            return statistics.by_dataset(self.summary, "mean")
        scores = stacked((at, scores.reset_index()) for at, scores in self._scores())
        return scores.set_index([*self.grid, "dataset"])

    @property
    def ranks(self) -> pd.Series | pd.DataFrame:
        """The mean rank of each method's mean score over the data sets, as a Series; 1 is best.

        With a grid it is a DataFrame of combinations by methods.
        """
        if not self.grid:
            return statistics.mean_ranks(self.scores)
        return self._by_combination(statistics.mean_ranks)

    @property
    def friedman(self) -> statistics.Friedman | pd.DataFrame:
        """Friedman's test that all methods rank alike, with ``statistic`` and ``pvalue``.

        Both are NaN with one data set or one method. The p-value is the chi-squared
        approximation, which is rough below about ten data sets. With a grid they are the columns
        of a DataFrame, which has a row for each combination.
        """
        if not self.grid:
            return statistics.friedman_test(self.scores)
        return self._by_combination(statistics.friedman_test)

    @property
    def pairwise(self) -> pd.DataFrame:
        """A DataFrame with a row for each pair of methods, ``method`` and ``other``.

        It counts the data sets on which the first ``wins``, ``ties`` and ``losses``. ``p_value``
        is from Wilcoxon's two-sided signed-rank test on the mean scores, which leaves ties out,
        and ``p_holm`` is adjusted over all the pairs of one combination.
        """
        return stacked((at, statistics.pairwise_tests(scores)) for at, scores in self._scores())

    def at(self, **levels: Hashable) -> Comparison:
        """The runs at one level of some factors, as ``found.at(lam=0.1, n_pairs=None)``."""
        for name, level in levels.items():
            if name not in self.grid:
                raise ValueError(
                    f"{name} is no factor; the grid has {listing(self.grid) or 'none'}."
                )
            if level not in self.grid[name]:
                raise ValueError(
                    f"{name} must be one of {listing(self.grid[name])}; got {level!r}."
                )
        rest = {name: own for name, own in self.grid.items() if name not in levels}
        frames = {
            k: select(v, levels) for k, v in vars(self).items() if isinstance(v, pd.DataFrame)
        }
        return replace(self, **frames, settings=self.settings | levels | {"grid": rest})

    def by(self, scorer: str) -> Comparison:
        """The same runs, with another of the listed scorers as ``score``."""
        choice("scorer", scorer, self.settings["scorers"] or [self.settings["score"]])
        if scorer == self.settings["score"]:
            return self
        results, baseline = (
            r.assign(score=r[scorer]) for r in (self.results, self.baseline_results)
        )
        return replace(
            self,
            results=results,
            summary=statistics.summarize(results, baseline, self.grid),
            settings=self.settings | {"score": scorer},
            baseline_results=baseline,
        )

    def to_csv(self, path: PathLike | None = None) -> str:
        """Every run."""
        return _export(tables.to_csv(self.results), path, _CSV)

    def to_markdown(
        self,
        path: PathLike | None = None,
        *,
        wide: bool = False,
        rows: tables.Names = None,
        columns: tables.Names = None,
        digits: int = 3,
        percent: bool = False,
    ) -> str:
        """The summary as a pipe table; the options are those of `to_latex`."""
        table = self._table(wide, rows, columns, digits, percent)
        return _export(tables.to_markdown(table), path, _MARKDOWN)

    def to_latex(
        self,
        path: PathLike | None = None,
        *,
        wide: bool = False,
        rows: tables.Names = None,
        columns: tables.Names = None,
        digits: int = 3,
        percent: bool = False,
        math: bool = False,
    ) -> str:
        r"""The summary as a tabular environment.

        Parameters
        ----------
        path : str or path, optional
        wide : bool, default False
            Data sets by methods, with the best in bold, an arrow on each score that differs
            significantly from the baseline's, and the mean ranks. It needs the package booktabs;
            the long table needs none.
        rows, columns : name or list of names, optional
            A wide table in another layout, from "dataset", "method" and the factors. Whatever
            varies and is in neither joins the rows; nothing is averaged.
        digits : int, default 3
            The decimals of a score. Scores that then look equal are all in bold.
        percent : bool, default False
            Write 0.953 as 95.3.
        math : bool, default False
            In a method's name, dollar signs mark mathematics, as in ``r"$\ell_2$, 50% of pairs"``.
            All other text is escaped.
        """
        table = self._table(wide, rows, columns, digits, percent)
        names = [*self.summary["method"].unique(), self.settings["baseline"]] if math else []
        return _export(tables.to_latex(table, bool(wide or rows or columns), names), path, _LATEX)

    def to_html(
        self,
        path: PathLike | None = None,
        *,
        rows: tables.Names = None,
        columns: tables.Names = None,
    ) -> str:
        """A self-contained report with the tables, tests, plots and settings.

        With a grid it draws the curves of each factor. The weights and the tests of pairs belong to
        one combination, and are in the report of ``found.at(...)``.
        """
        from mkl_cvx.comparison import report

        scorers = self.settings["scorers"] or [self.settings["score"]]
        wide = {scorer: self.by(scorer)._table(True, rows, columns) for scorer in scorers}
        return _export(report.page(self, wide, self.notes), path, _HTML)

    def save(
        self,
        folder: PathLike,
        *,
        rows: tables.Names = None,
        columns: tables.Names = None,
        digits: int = 3,
        percent: bool = False,
        math: bool = False,
    ) -> list[Path]:
        """Write each DataFrame as CSV, the wide tables, the report, and the ranks or the curves.

        The folder is created if need be. If it has a file of one of these names that is not as an
        earlier report left it, nothing is written. The options are those of `to_latex`.

        Returns
        -------
        list of Path
        """
        from mkl_cvx.comparison import report

        names = (*FILES, CURVES if self.grid else RANKS)
        check_report_folder(folder := Path(folder), bool(self.grid))
        layout: dict[str, Any] = {"rows": rows, "columns": columns}
        texts = [tables.to_csv(getattr(self, name)) for name in _FRAMES]
        texts.append(self.to_markdown(wide=True, **layout, digits=digits, percent=percent))
        texts.append(self.to_latex(wide=True, **layout, digits=digits, percent=percent, math=math))
        contents = [*map(str.encode, [*texts, self.to_html(**layout)]), report.figures(self)]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _CHECKSUMS).touch()
        for name, content in zip(names, contents, strict=True):
            _write(folder / name, content, _is_unchanged)
        return [folder / name for name in names]

    def __repr__(self) -> str:
        return str(self._table(wide=False))

    def _scores(self) -> Iterator[tuple[Levels, pd.DataFrame]]:
        """Each combination, with its mean scores of data sets by methods."""
        for levels in combinations(self.grid):
            yield levels, statistics.by_dataset(select(self.summary, levels), "mean")

    def _by_combination(self, row: Callable[[pd.DataFrame], object]) -> pd.DataFrame:
        """A row for each combination, made from its scores."""
        index = labelled(pd.DataFrame(), combinations(self.grid))
        rows = [row(scores) for _, scores in self._scores()]
        return pd.DataFrame(rows).set_axis(index.set_index(list(self.grid)).index)

    def _table(
        self,
        wide: bool,
        rows: tables.Names = None,
        columns: tables.Names = None,
        digits: int = 3,
        percent: bool = False,
    ) -> tables.Table:
        score, baseline = self.settings["score"], self.settings["baseline"]
        numbers = tables.Numbers(digits, percent)
        if not (wide or rows or columns):
            return tables.long_table(self.summary, self.grid, baseline, numbers)
        return tables.wide_table(self.summary, self.grid, (rows, columns), score, baseline, numbers)


def check_report_folder(folder: Path, has_grid: bool) -> None:
    """Require that a report can be saved there."""
    if check_folder(folder).is_dir():
        for name in (*FILES, CURVES if has_grid else RANKS):
            check_writable(folder / name, _is_unchanged)


def _export(text: str, path: PathLike | None, ours: Ours) -> str:
    if path is not None:
        _write(Path(path), text.encode(), ours)
    return text


def _write(path: Path, content: bytes, ours: Ours) -> None:
    with replacing(path, ours) as file:
        file.write(content)
        # Listed before it is in place, so that a report which is cut short can be written again.
        if (checksums := path.resolve().with_name(_CHECKSUMS)).is_file():
            with checksums.open("a", encoding="ascii") as listed:
                print(hashlib.sha256(content).hexdigest(), file=listed)


def _is_unchanged(path: Path) -> bool:
    checksums = path.with_name(_CHECKSUMS)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return checksums.is_file() and digest.encode() in checksums.read_bytes()
