"""Fit the fatigue prior of solid Ti-6Al-4V, or score it on papers that are left out.

    python tools/fatigue_prior.py ti64_solid.csv            rewrites models/fatigue/prior.json
    python tools/fatigue_prior.py ti64_solid.csv --score    prints the table in docs/validation.md

The table is an extract of FatigueData-AM2022 (doi:10.1038/s41597-023-02150-x), with the columns of
a fatigue table and `curve`. Its `lab` is the paper. The fit is empirical Bayes, by EM with a
Laplace posterior for each paper.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gyropt.core.cyclic_loading import AS_BUILT
from gyropt.models.fatigue.likelihood import (
    LEVEL,
    LOG_SCATTER,
    PARAMETER_COUNT,
    FatigueObservations,
    compute_likelihood,
)
from gyropt.models.fatigue.posterior import (
    EffectDesign,
    compute_leverages,
    compute_slope_weights,
    fit_posterior,
)
from gyropt.models.fatigue.prior import (
    FEATURE_NAMES,
    PRIOR_PATH,
    FatiguePrior,
    FatigueSeries,
    compute_mean_stress_term,
)

# Weak hyperpriors, in the order of PARAMETER_NAMES. They are also the starting point.
START_PARAMETERS = np.array([np.log(200), np.log(0.5), np.log(0.06), -0.3, np.log(0.08)])
START_COVARIANCE = np.diag([0.15, 0.25, 0.4, 0.3, 0.3]) ** 2
COVARIANCE_PSEUDO_COUNT = 6  # each covariance is shrunk by this many draws from the above
CONSTANT_SD, FEATURE_SD, WALKER_SD = 2.0, 0.3, 0.3
START_WALKER_EXPONENT = 0.5
POSTERIOR_TOLERANCE = 1e-3
TOLERANCE = 1e-2  # on the change of any coefficient or standard deviation in one iteration
MAX_ITERATION_COUNT = 300
FOLD_COUNT, DRAW_COUNT = 5, 3
Z_90 = 1.6449


@dataclass(frozen=True)
class Paper:
    """The tests of one paper. Test i is of `series[indices[i]]`."""

    series: list[FatigueSeries]
    indices: np.ndarray
    stress_ratios: np.ndarray
    tests: FatigueObservations

    @classmethod
    def from_rows(cls, rows: pd.DataFrame) -> Paper:
        curves = rows.drop_duplicates("curve")
        labels = curves[["finish", "condition", "curve"]].fillna("unknown").to_numpy()
        tests = FatigueObservations(
            np.log(rows["stress_amplitude_mpa"].to_numpy()),
            rows["cycles"].to_numpy(float),
            rows["runout"].eq("yes").to_numpy(),
        )
        series = [FatigueSeries(*cells) for cells in labels]
        return cls(series, pd.factorize(rows["curve"])[0], rows["stress_ratio"].to_numpy(), tests)

    def build_design(self, prior: FatiguePrior) -> EffectDesign:
        return prior.build_design(self.series, self.indices, self.stress_ratios)

    def build_fixed_design(self) -> np.ndarray:
        """Return d(parameters) / d(coefficients, Walker's exponent), shape (tests, 5, fixed)."""
        features = np.array([series.features for series in self.series], float)[self.indices]
        walker = np.zeros((len(features), PARAMETER_COUNT, 1))
        walker[:, LEVEL, 0] = -compute_mean_stress_term(self.stress_ratios)
        return np.dstack([np.kron(features[:, None], np.eye(PARAMETER_COUNT)), walker])


def fit_prior(rows: pd.DataFrame) -> FatiguePrior:
    """Return the prior that maximises the approximate marginal posterior of `rows`."""
    papers = [Paper.from_rows(group) for _, group in rows.groupby("lab")]
    fixed_designs = [paper.build_fixed_design() for paper in papers]
    feature_size = (len(FEATURE_NAMES) - 1) * PARAMETER_COUNT
    center = np.r_[START_PARAMETERS, np.zeros(feature_size), START_WALKER_EXPONENT]
    precision = np.repeat([CONSTANT_SD, FEATURE_SD, WALKER_SD], [5, feature_size, 1]) ** -2.0
    fixed, covariances = center, np.array([START_COVARIANCE] * 3)
    starts: list[np.ndarray | None] = [None] * len(papers)
    for _ in range(MAX_ITERATION_COUNT):
        prior = FatiguePrior(fixed[:-1].reshape(-1, PARAMETER_COUNT), fixed[-1], *covariances)
        gradient, information = precision * (center - fixed), np.diag(precision)
        moments = [[START_COVARIANCE] * COVARIANCE_PSEUDO_COUNT for _ in covariances]
        for index, (paper, fixed_design) in enumerate(zip(papers, fixed_designs, strict=True)):
            design = paper.build_design(prior)
            posterior = fit_posterior(
                design, paper.tests, starts[index], tolerance=POSTERIOR_TOLERANCE
            )
            starts[index] = latents = posterior.mean
            parameters = design.mean + design.compute_offsets(latents)
            terms = compute_likelihood(
                parameters, paper.tests, compute_slope_weights(design, paper.tests)
            )
            terms.gradient[:, LOG_SCATTER] += compute_leverages(design, terms, posterior.covariance)
            gradient += np.einsum("tp,tpf->f", terms.gradient, fixed_design)
            # The information on the fixed effects, with the random effects integrated out.
            factors = np.vstack(np.einsum("ktp,tpf->ktf", terms.factors, fixed_design))
            cross = factors.T @ np.vstack(design.project_gradient(terms.factors))
            information += factors.T @ factors - cross @ posterior.covariance @ cross.T

            second_moment = np.outer(latents, latents) + posterior.covariance
            finished = ["finished"] * any(series.finish != AS_BUILT for series in paper.series)
            for samples, keys in zip(moments, (["lab"], finished, paper.series), strict=True):
                for key in keys:
                    loading, block = design.effects[key].loading, design.slices[key]
                    samples.append(loading @ second_moment[block, block] @ loading.T)
        step = np.linalg.solve(information, gradient) / 2  # damped: the information is approximate
        previous, covariances = covariances, np.array([np.mean(m, axis=0) for m in moments])
        sd_change = np.diff(np.sqrt(np.diagonal([previous, covariances], 0, 2, 3)), axis=0)
        if max(np.abs(step).max(), np.abs(sd_change).max()) < TOLERANCE:
            return prior
        fixed = fixed + step
    raise RuntimeError(f"EM did not converge in {MAX_ITERATION_COUNT} iterations.")


def predict_errors(prior: FatiguePrior, revealed: pd.DataFrame, scored: pd.DataFrame) -> np.ndarray:
    """Return the relative error and the coverage of each of `scored`, shape (failures, 2)."""
    query, known = (Paper.from_rows(rows) for rows in (scored, pd.concat([revealed, scored])))
    count = len(revealed)
    design = prior.build_design(known.series, known.indices[:count], known.stress_ratios[:count])
    posterior = fit_posterior(design, FatigueObservations(*(a[:count] for a in known.tests)))
    moments = posterior.compute_moments(query.build_design(prior), query.tests.cycles)
    residuals = moments.mean - query.tests.log_amplitude
    sd = np.sqrt(moments.median_variance + moments.scatter_variance)
    return np.c_[np.abs(np.expm1(residuals)), np.abs(residuals) < Z_90 * sd]


def predict_basquin_errors(revealed: pd.DataFrame, scored: pd.DataFrame) -> np.ndarray:
    """Like `predict_errors`, for a least-squares line through `revealed`. It has no interval."""
    (x, y), (scored_x, scored_y) = (
        np.log(rows[["cycles", "stress_amplitude_mpa"]].to_numpy().T) for rows in (revealed, scored)
    )
    slope = np.linalg.lstsq((x - x.mean())[:, None], y - y.mean())[0]
    errors = np.abs(np.expm1(y.mean() + slope * (scored_x - x.mean()) - scored_y))
    return np.c_[errors, np.full(len(errors), np.nan)]


def predict_pooled_errors(rows: pd.DataFrame, is_held_out: pd.Series) -> np.ndarray:
    """Like `predict_errors`, for least squares on log life, finish, HIP and stress ratio."""
    indicators = [
        rows["finish"] == "machined",
        rows["finish"] == AS_BUILT,
        rows["condition"] == "HIP",
    ]
    x = np.column_stack(
        [np.ones(len(rows)), np.log(rows["cycles"]), rows["stress_ratio"], *indicators]
    )
    y, is_failure = np.log(rows["stress_amplitude_mpa"].to_numpy()), rows["runout"] == "no"
    fitted, scored = is_failure & ~is_held_out, is_failure & is_held_out
    residuals = x @ np.linalg.lstsq(x[fitted], y[fitted])[0] - y
    is_covered = np.abs(residuals) < Z_90 * residuals[fitted].std()
    return np.c_[np.abs(np.expm1(residuals)), is_covered][scored]


def score_prior(rows: pd.DataFrame) -> None:
    """Print the errors on each fold of papers, with the prior fitted to the other folds."""
    random, results = np.random.default_rng(0), defaultdict(list)
    for papers in np.array_split(random.permutation(sorted(set(rows["lab"]))), FOLD_COUNT):
        is_held_out = rows["lab"].isin(papers)
        prior = fit_prior(rows[~is_held_out])
        results["No test, least squares"].append(predict_pooled_errors(rows, is_held_out))
        for _, curve in rows[is_held_out].groupby("curve"):
            failures = curve[curve["runout"] == "no"]
            highest = curve.nlargest(4, "stress_amplitude_mpa")
            cases = [("No test", curve, 0), ("The four highest stresses", highest, 4)]
            cases += [("Two tests", curve, 2), ("Four tests", curve, 4)] * DRAW_COUNT
            cases += [("Four failures", failures, 4)] * DRAW_COUNT
            for name, pool, count in cases:
                revealed = pool.iloc[random.permutation(len(pool))[:count]]
                if len(scored := failures.drop(revealed.index, errors="ignore")):
                    results[name].append(predict_errors(prior, revealed, scored))
                    if pool is failures:
                        baseline = predict_basquin_errors(revealed, scored)
                        results["Four failures, least-squares line"].append(baseline)
    print("| Of that curve | Predictions | Median error, % | Inside the 90 % interval, % |")
    for name, arrays in results.items():
        errors, is_covered = 100 * np.vstack(arrays).T
        print(f"| {name} | {len(errors):,} | {np.median(errors):.1f} | {is_covered.mean():.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit or score the fatigue prior.")
    parser.add_argument("table", type=Path)
    parser.add_argument("--score", action="store_true")
    arguments = parser.parse_args()
    rows = pd.read_csv(arguments.table)
    with threadpool_limits(1):
        if arguments.score:
            score_prior(rows)
        else:
            PRIOR_PATH.write_text(fit_prior(rows).to_json())


if __name__ == "__main__":
    main()
