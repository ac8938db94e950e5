"""The outcome of a comparison."""

from dataclasses import dataclass
from typing import Any

from mkl_cvx._files import PathLike, write_text
from mkl_cvx.comparison import tables


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Runs and their summary. Each export returns its text, and writes it if given a path.

    Attributes
    ----------
    results : DataFrame
        A row for each data set, method and split: ``score``, ``kernels`` kept, the chosen ``lam``
        and ``C``, the ``gap``, ``seconds``, ``n_train``, ``n_test``, ``seed`` and any ``error``.
    summary : DataFrame
        A row for each data set and method: ``mean`` and ``std`` of the score, its paired
        ``difference`` from the uniform baseline, that difference's ``p_value`` by the corrected
        resampled t-test, and ``p_holm``, adjusted over the methods on that data set.
    settings : dict
        The seed, the splits, the tuning and the versions of the libraries.
    """

    results: Any
    summary: Any
    settings: dict[str, Any]

    def to_csv(self, path: PathLike | None = None) -> str:
        """Every run."""
        return _export(tables.to_csv(self.results), path)

    def to_markdown(self, path: PathLike | None = None) -> str:
        """The summary."""
        return _export(tables.to_markdown(tables.readable(self.summary)), path)

    def to_latex(self, path: PathLike | None = None) -> str:
        """The summary."""
        return _export(tables.to_latex(tables.readable(self.summary)), path)

    def to_html(self, path: PathLike | None = None) -> str:
        """A self-contained report with the tables, plots and settings."""
        from mkl_cvx.comparison import page  # matplotlib is slow to load

        return _export(page.render(self.results, self.summary, self.settings), path)

    def __repr__(self) -> str:
        return str(tables.readable(self.summary).to_string(index=False))


def _export(text: str, path: PathLike | None) -> str:
    if path is not None:
        write_text(path, text)
    return text
