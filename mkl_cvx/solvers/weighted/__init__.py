"""The weighted variant, in which points have learned weights too."""
