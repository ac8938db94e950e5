"""The outcome of a comparison."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from mkl_cvx._checks import choice
from mkl_cvx._files import PathLike, replacing, write_text
from mkl_cvx.comparison import layouts, ranking, tables
from mkl_cvx.comparison.statistics import summarize

_FRAMES = ("results", "summary", "pairwise", "weights", "view_weights", "predictions")
FILES = (*(f"{name}.csv" for name in _FRAMES), "table.md", "table.tex", "report.html")
FILES += ("critical_difference.pdf",)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Runs, their summary, and tests across data sets. A higher score is always better.

    Each ``to_`` method returns its text, and writes it too if given a path.

    Attributes
    ----------
    results : DataFrame
        A row for each data set, method and split: ``score``, ``kernels`` kept, the chosen ``lam``
        and ``C``, the ``gap``, ``seconds``, ``n_train``, ``n_test``, ``seed`` and any ``error``.
        Given a list of scorers, it has a column for each, and ``score`` is the first.
    summary : DataFrame
        A row for each data set and method: ``mean`` and ``std`` of the score, its paired
        ``difference`` from the baseline, that difference's ``p_value`` by the corrected
        resampled t-test, and ``p_holm``, adjusted over the methods on that data set.
    settings : dict
        The seed, the splits, the tuning and the versions of the libraries.
    weights : DataFrame
        A row for each run and ``kernel``: its ``weight``, and its ``share`` of the sum of the
        absolute weights.
    view_weights : DataFrame
        A row for each run and ``view``, with its ``share``.
    predictions : DataFrame
        A row for each run and test ``row`` (a position in X), with the ``truth`` and the
        ``prediction``; for each ``output`` too, if y has several.
    baseline_results : DataFrame
        The rows of the baseline, like those of ``results``, whether or not it was listed.
    """

    results: Any
    summary: Any
    settings: dict[str, Any]
    weights: Any = field(default_factory=pd.DataFrame)
    view_weights: Any = field(default_factory=pd.DataFrame)
    predictions: Any = field(default_factory=pd.DataFrame)
    baseline_results: Any = field(default_factory=pd.DataFrame)

    @property
    def scores(self) -> Any:
        """The mean scores, as a DataFrame of data sets by methods.

        A method that lacks a score on any split gets NaN, as a mean over other splits than its
        rivals' would not be fair. It then ranks last on that data set, and loses to every score.
        """
        runs = self.results.groupby(["dataset", "method"], sort=False)["score"]
        means = runs.mean().where(runs.count() == runs.size())
        return ranking.by_dataset(means.reset_index(), "score")

    @property
    def ranks(self) -> Any:
        """The mean rank of each method's mean score over the data sets, as a Series; 1 is best."""
        return ranking.mean_ranks(self.scores)

    @property
    def friedman(self) -> ranking.Friedman:
        """Friedman's test that all methods rank alike, with ``statistic`` and ``pvalue``.

        Both are NaN with one data set or one method. The p-value is the chi-squared
        approximation, which is rough below about ten data sets.
        """
        return ranking.friedman_test(self.scores)

    @property
    def pairwise(self) -> Any:
        """A DataFrame with a row for each pair of methods, ``method`` and ``other``.

        It counts the data sets on which the first ``wins``, ``ties`` and ``losses``. ``p_value``
        is from Wilcoxon's two-sided signed-rank test on the mean scores, which leaves ties out,
        and ``p_holm`` is adjusted over all the pairs.
        """
        return ranking.pairwise_tests(self.scores)

    def by(self, scorer: str) -> "Comparison":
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
            summary=summarize(results, baseline),
            settings=self.settings | {"score": scorer},
            baseline_results=baseline,
        )

    def to_csv(self, path: PathLike | None = None) -> str:
        """Every run."""
        return _export(tables.to_csv(self.results), path)

    def to_markdown(
        self,
        path: PathLike | None = None,
        *,
        wide: bool = False,
        digits: int = 3,
        percent: bool = False,
    ) -> str:
        """The summary as a pipe table; the options are those of `to_latex`."""
        return _export(tables.to_markdown(self._table(wide, digits, percent)), path)

    def to_latex(
        self,
        path: PathLike | None = None,
        *,
        wide: bool = False,
        digits: int = 3,
        percent: bool = False,
    ) -> str:
        """The summary as a tabular environment.

        Parameters
        ----------
        path : str or path, optional
        wide : bool, default False
            Data sets by methods, with the best in bold, an arrow on each score that differs
            significantly from the baseline's, and the mean ranks. It needs the package booktabs;
            the long table needs none.
        digits : int, default 3
            The decimals of a score. Scores that then look equal are all in bold.
        percent : bool, default False
            Write 0.953 as 95.3.
        """
        return _export(tables.to_latex(self._table(wide, digits, percent), booktabs=wide), path)

    def to_html(self, path: PathLike | None = None) -> str:
        """A self-contained report with the tables, tests, weights, plots and settings."""
        from mkl_cvx.comparison import page  # matplotlib is slow to load

        return _export(page.render(self), path)

    def save(self, folder: PathLike) -> list[Path]:
        """Write each DataFrame as CSV, the wide tables, the report and the diagram of ranks.

        The folder is created if need be. Returns the paths of the files.
        """
        from mkl_cvx.comparison import page

        (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
        for name in _FRAMES:
            write_text(folder / f"{name}.csv", tables.to_csv(getattr(self, name)))
        self.to_markdown(folder / "table.md", wide=True)
        self.to_latex(folder / "table.tex", wide=True)
        self.to_html(folder / "report.html")
        with replacing(folder / "critical_difference.pdf") as file:
            page.rank_figure(self).savefig(file, format="pdf", bbox_inches="tight")
        return [folder / name for name in FILES]

    def __repr__(self) -> str:
        table = self._table(wide=False)
        return str(pd.DataFrame(table.rows, columns=table.header).to_string(index=False))

    def _table(self, wide: bool, digits: int = 3, percent: bool = False) -> tables.Table:
        layout = layouts.wide_table if wide else layouts.long_table
        return layout(self, layouts.Numbers(digits, percent))


def _export(text: str, path: PathLike | None) -> str:
    if path is not None:
        write_text(path, text)
    return text
