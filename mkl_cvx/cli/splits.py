"""From the options about splits to what `compare` takes as ``cv``."""

from argparse import Namespace
from typing import Any

from sklearn import model_selection as splitters

from mkl_cvx._checks import integer
from mkl_cvx.data.files import Dataset


def splits_for(sets: dict[str, Dataset], args: Namespace) -> Any:
    """A fixed split for each data set, random splits, or folds."""
    if args.test or args.split:
        if args.repeats is not None:
            raise ValueError("A fixed split cannot be repeated; drop --repeats.")
        return {name: (~data.test, data.test) for name, data in sets.items()}
    if args.test_size is not None:
        return _random_splits(args)
    if args.repeats is None:
        return args.cv
    if args.groups:
        raise ValueError("Folds of groups are not repeated; use --test-size with --repeats.")
    kind = splitters.RepeatedKFold if args.regression else splitters.RepeatedStratifiedKFold
    return kind(n_splits=integer("--cv", args.cv, 2), n_repeats=integer("--repeats", args.repeats))


def _random_splits(args: Namespace) -> Any:
    if not 0 < args.test_size < 1:
        raise ValueError(f"--test-size must be a share, such as 0.3; got {args.test_size:g}.")
    if args.groups:
        kind: Any = splitters.GroupShuffleSplit
    else:
        kind = splitters.ShuffleSplit if args.regression else splitters.StratifiedShuffleSplit
    repeats = 10 if args.repeats is None else integer("--repeats", args.repeats)
    return kind(repeats, test_size=args.test_size)
