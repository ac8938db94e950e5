"""The statistics, tables and report of a comparison."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import mkl_cvx as mkl
from mkl_cvx.comparison import Comparison, result
from mkl_cvx.comparison.statistics import corrected_t_test, summarize
from mkl_cvx.errors import MKLWarning
from mkl_cvx.kernels import RBF
from mkl_cvx.learn import Method
from mkl_cvx.uncertainty.permutation import holm
from problems import blobs

FILES = (*result.FILES, result.RANKS)


def comparison_of(scores, methods="abcdefgh"):
    """From scores of shape (data sets, methods, splits); the last method is the baseline."""
    scores = np.atleast_3d(scores)
    results = pd.DataFrame(
        [(f"d{i}", methods[j], k, s) for (i, j, k), s in np.ndenumerate(scores)],
        columns=["dataset", "method", "split", "score"],
    ).assign(kernels=1, seconds=1, n_train=90, n_test=10, error=None, unproved=False)
    baseline = methods[scores.shape[1] - 1]
    summary = summarize(results, results[results["method"] == baseline])
    return Comparison(results, summary, {"score": "accuracy", "baseline": baseline})


def test_the_tests_within_a_data_set():
    d = np.array([0.02, 0.01, 0.04, -0.01, 0.03])
    n = np.full(5, 25)
    assert corrected_t_test(d, 1e12 * n, n) == pytest.approx(stats.ttest_1samp(d, 0).pvalue)
    t = stats.ttest_1samp(d, 0).statistic * np.sqrt(0.2 / 0.45)
    assert corrected_t_test(d, 4 * n, n) == pytest.approx(2 * stats.t.sf(t, 4))
    assert corrected_t_test(0 * d, 4 * n, n) == 1
    summary = comparison_of(np.array([[d, d + 0.02, np.nan * d, 0 * d]])).summary
    expected = [summary["p_value"][0], 2 * summary["p_value"][1], np.nan, np.nan]
    np.testing.assert_allclose(summary["p_holm"], expected)


@pytest.mark.parametrize("k", [2, 3, 5, 10])
def test_equal_differences_get_the_sign_test(k):
    n, base = 59 + np.arange(k) % 2, np.linspace(0.5, 0.9, k)
    for differences in (np.full(k, -0.5), (base + 0.1) - base, 3 / n):
        assert corrected_t_test(differences, 4 * n, n) == stats.binomtest(0, k).pvalue


@pytest.mark.parametrize("unit", [1, 1e-15, -1e9])
def test_the_tests_across_data_sets(unit):
    scores = unit * (np.random.default_rng(0).normal(size=(9, 4, 3)) + np.arange(4)[:, None] / 2)
    found, means = comparison_of(scores), scores.mean(axis=2)
    ranks = ((-means).argsort().argsort() + 1).mean(axis=0)
    np.testing.assert_allclose(found.ranks[list("abcd")], ranks)
    statistic = 12 * 9 / (4 * 5) * (ranks @ ranks - 4 * 5**2 / 4)
    assert found.friedman == pytest.approx((statistic, stats.chi2.sf(statistic, 3)))
    first, second = np.triu_indices(4, 1)
    differences = means[:, first] - means[:, second]
    assert found.pairwise["wins"].tolist() == (differences > 0).sum(axis=0).tolist()
    assert found.pairwise["losses"].tolist() == (differences < 0).sum(axis=0).tolist()
    p_values = np.array([stats.wilcoxon(column).pvalue for column in differences.T])
    np.testing.assert_allclose(found.pairwise[["p_value", "p_holm"]].T, [p_values, holm(p_values)])


@pytest.mark.parametrize("n", [1, 2, 5, 7, 14])
def test_wilcoxon_with_ties_is_that_of_scipy(n):
    scores = np.random.default_rng(n).integers(4, size=(n, 3)) + np.array([0.0, 1, 3])
    pairs = zip(*np.triu_indices(3, 1), strict=True)
    differences = [scores[:, a] - scores[:, b] for a, b in pairs]
    expected = [stats.wilcoxon(d).pvalue if d.any() else 1 for d in differences]
    np.testing.assert_allclose(comparison_of(scores).pairwise["p_value"], expected)


def test_ties_failures_and_small_comparisons():
    tied = comparison_of([[[0.1, 0.2, 0.3], [0.2, 0.2, 0.2], [0.3, 0.3, 0.0]]] * 2)
    assert tied.ranks.tolist() == [2, 2, 2]
    assert tied.friedman.pvalue == 1
    assert tied.pairwise.loc[0, ["wins", "ties", "losses", "p_holm"]].tolist() == [0, 2, 0, 1]
    failed = comparison_of([[[0.9, np.nan], [0.1, 0.1]]] * 3 + [[[0.9, 0.9], [0.1, 0.1]]])
    two = comparison_of([[0.1, 0.2]] * 3 + [[0.9, 0.1]])
    assert two.friedman.statistic == pytest.approx((3 - 1) ** 2 / 4)
    assert "| d0 | failed | **0.100 ± 0.000** |" in failed.to_markdown(wide=True)
    assert len(mkl.plots.tradeoff(failed, Figure().subplots()).containers) == 1
    assert np.isnan(comparison_of([[0.5, 0.6]]).friedman.pvalue)
    assert comparison_of([[0.5], [0.6]]).pairwise.empty


def test_a_method_that_failed_on_a_split_has_no_mean_rank_or_test():
    scores = np.random.default_rng(0).uniform(size=(7, 3, 4)) + np.array([[5], [1], [0]])
    others = comparison_of(scores[:, 1:], "bc")
    scores[2, 0, 1] = np.nan
    found = comparison_of(scores)
    row = found.summary.query("dataset == 'd2'").set_index("method")
    assert row.loc["a", ["mean", "std", "difference", "p_value", "p_holm"]].isna().all()
    assert row.loc["b", "p_holm"] == row.loc["b", "p_value"]
    assert found.summary["mean"].isna().sum() == 1
    assert np.isnan(found.ranks["a"])
    assert found.ranks.dropna().to_dict() == others.ranks.to_dict()
    assert found.friedman == others.friedman
    assert found.pairwise.equals(others.pairwise)
    assert re.search(r"d2 +a +failed", repr(found))
    assert len(mkl.plots.comparison(found, Figure().subplots()).containers) == 20
    assert len(mkl.plots.critical_difference(found, Figure().subplots()).texts) == 2
    scores[4, 2, 0] = np.nan  # the baseline
    assert comparison_of(scores).summary.query("dataset == 'd4'")["p_value"].isna().all()


def test_mathematics_in_a_name_only_where_it_is_marked():
    found = comparison_of([[0.5, 0.6]], [r"$\ell_1 < 2^p$ & 5% ^ $x", "$\\mu$"])
    found.summary["dataset"] = "$a_b$"
    for wide in (False, True):
        latex = found.to_latex(wide=wide, math=True)
        assert r"$\ell_1 < 2^p$ \& 5\% \textasciicircum \space \$x" in latex
        assert "\n\\$a\\_b\\$ & " in latex
        assert r"$\mu$" in latex
        assert r"\ell" not in found.to_latex(wide=wide)


def test_the_wide_table():
    noise = np.array([-0.01, 0, 0.01])
    rows = [[0.9 + noise, 0.2 + noise, 0.5 - noise], [0.7 + noise, 0.6 + 30 * noise, 0.7 - noise]]
    found = comparison_of(rows)
    assert found.to_markdown(wide=True, percent=True).splitlines()[:5] == [
        "| data set | a | b | c |",
        "| --- | --: | --: | --: |",
        "| d0 | **90.0 ± 1.0** ↑ | 20.0 ± 1.0 ↓ | 50.0 ± 1.0 |",
        "| d1 | **70.0 ± 1.0** | 60.0 ± 30.0 | **70.0 ± 1.0** |",
        "| mean rank | **1.25** | 3.00 | 1.75 |",
    ]
    assert found.to_latex(wide=True, digits=1).splitlines()[:10] == [
        r"\begin{tabular}{lrrr}",
        r"\toprule",
        r"data set & a & b & c \\",
        r"\midrule",
        r"d0 & \textbf{0.9 $\pm$ 0.0}$^{\uparrow}$ & "
        r"0.2 $\pm$ 0.0$^{\downarrow}$ & 0.5 $\pm$ 0.0 \\",
        r"d1 & \textbf{0.7 $\pm$ 0.0} & 0.6 $\pm$ 0.3 & \textbf{0.7 $\pm$ 0.0} \\",
        r"\midrule",
        r"mean rank & \textbf{1.25} & 3.00 & 1.75 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert "| +0.000 |" in comparison_of([[0.3, 0.1 + 0.2]]).to_markdown()
    assert found.to_latex().count(r"\hline") == 3


@pytest.mark.parametrize(
    ("test", "bars"), [("wilcoxon", [(1.5, 1.5)]), ("nemenyi", [(1.5, 3), (3, 4)])]
)
def test_the_critical_difference_diagram(test, bars):
    scores = np.array([[4, 3, 2, 1], [3, 4, 2, 1]] * 4) * np.linspace(1, 2, 8)[:, None]
    ax = mkl.plots.critical_difference(comparison_of(scores), Figure().subplots(), test=test)
    assert [tuple(line.get_xdata()) for line in ax.lines if line.get_linewidth() > 3] == bars
    texts = [text.get_text().strip() for text in ax.texts]
    assert texts[:4] == ["a (1.50)", "b (1.50)", "(3.00) c", "(4.00) d"]
    # For four methods the studentised range is 3.633, and 3.633 sqrt(20 / 96) = 1.66.
    assert texts[4:] == (["critical difference 1.66"] if test == "nemenyi" else [])


class Broken(Method):
    def learn(self, task):
        raise ArithmeticError("<b>no</b>")


def test_every_file_is_written_and_text_stays_text(tmp_path):
    name, other = "=1+1 <i>&_$x^$|", '[a]\rb"\r\nc'
    (X, y), methods = blobs(), {"{{ 7 * 191 }}": Broken(), "$\\bad$": "align", other: "uniform"}
    views = mkl.Views({"<u>view": X[:, :1], "rest": X[:, 1:]})
    data = {name: (X, y, [RBF(1.0, name="<s>kernel"), RBF(0.1)]), other: (views, y)}
    with pytest.warns(MKLWarning):
        found = mkl.compare(data, methods, 2, C=1, baseline=other, scoring=["accuracy", "f1"])
    assert found.save(tmp_path / "new") == [tmp_path / "new" / file for file in FILES]
    assert sorted(path.name for path in (tmp_path / "new").glob("[!.]*")) == sorted(FILES)

    _, *rows = csv.reader(io.StringIO(found.to_csv(), newline=""))
    assert [row[0] for row in rows] == [f"'{name}"] * 6 + [other] * 6
    assert found.to_csv().count("\r") == 2 * (6 + 4)
    for wide in (False, True):
        latex = found.to_latex(wide=wide)
        assert r"=1+1 \textless{}i\textgreater{}\&\_\$x\textasciicircum \$\textbar{} & " in latex
        assert '\n{[}a{]} b" c & ' in latex
        assert r"| =1+1 \<i\>\&\_\$x^\$\| | " in found.to_markdown(wide=wide)

    page = (tmp_path / "new" / "report.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 4
    page = re.sub('src="data:[^"]*"', "", page)
    for text in ("&lt;b&gt;no", "&lt;u&gt;view", "&lt;s&gt;kernel", "{{ 7 * 191 }}", "Held-out f1"):
        assert text in page
    assert not any(text in page for text in ("<i>", "<b>", "<u>", "<s>", "<script", "http"))
    shares = 100 * found.weights.query("kernel == '<s>kernel' and method != @other")["share"]
    assert f"{shares.mean():.1f} ± {shares.std():.1f}" in page


@pytest.fixture(scope="module")
def small():
    return mkl.compare({"b": blobs()}, ["uniform"], 2, kernels=[RBF(1.0)], C=1)


def test_a_report_replaces_only_what_an_earlier_one_left(tmp_path, small):
    def refused(name):
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        with pytest.raises(FileExistsError, match=name):
            small.save(tmp_path, digits=1)
        assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
        (tmp_path / name).unlink()

    (tmp_path / "summary.csv").write_text("dataset,method,mean\nmine,svm,0.9\n")
    refused("summary.csv")
    small.save(tmp_path)
    small.to_latex(tmp_path / "table.tex", percent=True)
    small.save(tmp_path)
    with (tmp_path / "results.csv").open("a") as file:
        file.write("my own note\n")
    refused("results.csv")


@pytest.mark.parametrize("kind", ["csv", "markdown", "latex", "html"])
def test_a_named_file_is_replaced_only_if_it_is_of_our_kind(tmp_path, small, kind):
    write, path = getattr(small, f"to_{kind}"), tmp_path / "out"
    for options in [{}, {"wide": True}, {}] if kind in ("markdown", "latex") else [{}, {}]:
        assert write(path, **options) == path.read_text(encoding="utf-8")
    path.write_text(mine := "My chapter\n" + path.read_text(encoding="utf-8"), encoding="utf-8")
    with pytest.raises(FileExistsError, match="did not write"):
        write(path)
    assert path.read_text(encoding="utf-8") == mine
    assert list(tmp_path.iterdir()) == [path]


def test_a_table_that_only_begins_like_ours_is_kept(tmp_path, small):
    path, noted = tmp_path / "out", small.results.assign(notes="mine").to_csv(index=False)
    written = "| data set | mine |\n| --- | --: |\n| a | 0.9 |\n"
    for write, mine in [(small.to_csv, noted), (small.to_markdown, written)]:
        path.write_text(mine)
        with pytest.raises(FileExistsError, match="did not write"):
            write(path)


def test_a_report_of_nothing_but_failures(tmp_path):
    with pytest.warns(MKLWarning):
        found = mkl.compare({"a": blobs(), "b": blobs()}, {"x": Broken()}, 2, baseline="x", C=1)
    found.save(tmp_path)
    assert "| a | failed |" in (tmp_path / "table.md").read_text(encoding="utf-8")
