"""How well a random forest tells two sets of rows apart."""

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.tree import DecisionTreeClassifier

FOLDS = 5


def separability(
    table: NDArray[np.float64],
    labels: NDArray[np.bool_],
    groups: NDArray[np.intp],
    seed: int = 0,
    trees: int = 60,
) -> float:
    """The AUC of a forest that predicts `labels`, cross-validated over whole `groups`.

    The trees are bagged here: on so few rows, scikit-learn's forest spends most of its time on
    checking and cloning them.
    """
    folds = min(FOLDS, *(len(set(groups[labels == label])) for label in (False, True)))
    rng, rows = np.random.RandomState(seed % 2**32), table.astype(np.float32)
    tree, votes = DecisionTreeClassifier(max_features="sqrt", random_state=rng), np.zeros(len(rows))
    parts = StratifiedGroupKFold(folds, shuffle=True, random_state=rng).split(rows, labels, groups)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        for train, test in parts:
            for drawn in rng.choice(train, (trees, len(train))):
                tree.fit(rows[drawn], labels[drawn], check_input=False)
                votes[test] += tree.tree_.predict(rows[test]) @ tree.classes_
    return float(roc_auc_score(labels, votes))
