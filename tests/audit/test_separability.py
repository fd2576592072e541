import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

from darkdata.audit.separability import separability


@pytest.mark.parametrize("shift", [0, 0.4, 1])
def test_the_auc_is_that_of_scikit_learns_forest(rng, shift):
    labels = np.arange(500) % 2 == 0
    table = rng.standard_normal((500, 6)) + shift * labels[:, None]
    forest = RandomForestClassifier(60, random_state=0)
    expected = cross_val_score(forest, table, labels, scoring="roc_auc").mean()
    assert separability(table, labels, np.arange(500)) == pytest.approx(expected, abs=0.04)
