"""The usual ways to test whether two tables differ. Each takes two arrays, and gives a p-value."""

import numpy as np
from scipy import stats


def each_column(x, y):
    """Kolmogorov-Smirnov tests, with Bonferroni's correction."""
    return min(stats.ks_2samp(x, y, method="asymp").pvalue.min() * x.shape[1], 1)


def classifier(x, y):
    """Boosted trees learn from the even rows, and their scores are tested on the odd ones."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    trees = HistGradientBoostingClassifier(max_iter=40, max_leaf_nodes=15, early_stopping=False)
    trees.fit(np.vstack([x[::2], y[::2]]), np.repeat([0, 1], [len(x[::2]), len(y[::2])]))
    scores = [trees.decision_function(side[1::2]) for side in (x, y)]
    return stats.ttest_ind(*scores, alternative="less").pvalue
