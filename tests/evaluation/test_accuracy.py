"""The accuracy that the README and docs/validation.md state."""

import pytest

import gyropt


def select_pooled_scores(evaluation):
    scores = evaluation.scores
    return scores[scores["architecture"] == "both"].set_index(["revealed", "property"])


def get_readme_row(scores, revealed_count):
    """Return the median errors in modulus and in yield strength, and the mean coverage."""
    rows = scores.loc[revealed_count].loc[["youngs_modulus_mpa", "yield_strength_mpa"]]
    return [*rows["median_error_pct"], rows["coverage_pct"].mean()]


@pytest.mark.slow
def test_new_lab_errors_match_documentation():
    scores = select_pooled_scores(gyropt.evaluate(protocol="new-lab"))
    assert get_readme_row(scores, 0) == pytest.approx([24.8, 26.2, 92.2], abs=0.2)
    assert get_readme_row(scores, 2) == pytest.approx([8.0, 8.6, 88.6], abs=0.2)


def test_kfold_errors_match_documentation():
    evaluation = gyropt.evaluate(protocol="kfold")
    assert get_readme_row(select_pooled_scores(evaluation), 0) == pytest.approx(
        [7.4, 9.7, 87.1], abs=0.2
    )
    rmse_mpa = evaluation.scores.set_index(["architecture", "property"])["rmse_mpa"]
    cells = [
        (architecture, name)
        for architecture in ("network", "sheet")
        for name in ("youngs_modulus_mpa", "yield_strength_mpa")
    ]
    assert list(rmse_mpa[cells]) == pytest.approx([251.9, 14.2, 1325.5, 37.8], rel=0.005)
