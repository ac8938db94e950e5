"""The small data sets that scikit-learn ships."""

from sklearn import datasets

from mkl_cvx.data.files.formats.content import File, Variables

NAMES = ("breast_cancer", "digits", "iris", "wine")


def read(file: File) -> Variables:
    """A DataFrame X and its labels y, by name."""
    bunch = getattr(datasets, f"load_{file}")(as_frame=True)
    return Variables({"X": bunch.data, "y": bunch.target_names[bunch.target]}, "y")
