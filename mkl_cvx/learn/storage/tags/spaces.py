"""Stored facts about K-spaces."""

from mkl_cvx.kspace import SpaceInfo
from mkl_cvx.learn.storage.tags.tag import Tag

TAGS = {
    "SpaceInfo": Tag(
        SpaceInfo,
        "n_points n_pairs sampled_from balanced diagonal point_weights links weighted "
        "fitted_kernels kappa indefinite n_classes w_max",
        since_2="kind targets pair_weights neighbors n_incomplete",
    ),
}
