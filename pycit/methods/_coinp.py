"""The conditional independence predictive test (Inácio, Izbicki and Stern 2019)."""

from functools import partial

from pycit._base import Array, Data, LearnerLike, Option, Rng, check_flag
from pycit._data import as_sample
from pycit._engine import DEFAULT_RESAMPLES, Outcome, Test, rank_among, run
from pycit._engine.ranks import resample
from pycit._engine.resampling import DEFAULT_STEPS, dependence_factor, loss_rank, permute, widened, with_excess_scatter
from pycit._joint import joint_family
from pycit._joint.at_z import Refits
from pycit._learners.losses import LossLike, as_loss
from pycit._nuisance import HOLD_OUT, Fits, Models, Plan
from pycit._nuisance.split import PARTS
from pycit.conditional._resampling import Observed, Resampler, Shuffle
from pycit.methods._keywords import KEYWORDS, Keyword, one_of, refittable
from pycit.methods._spec import specified
from pycit.results import Result

_GENERAL_RESAMPLES = 99
_REFITS_A_TASK = 5


@specified(
    symmetric=False,
    rule=lambda options: options["refit"] and refittable(options["learner"], "learner"),
    permutation=Keyword(
        "str",
        '"conditional" permutes as `cpt` does; "marginal", the paper\'s form, is valid only if x is independent of z.',
        one_of("conditional", "marginal"),
    ),
    refit=Keyword(
        "bool",
        "False keeps the first fit and permutes the test rows alone: the paper's approximate method.",
        check_flag,
    ),
    n_resamples=KEYWORDS["n_resamples"]._replace(
        text="Permutations: by default 999, or 99 where the refits have no closed form."
    ),
)
def coinp(
    x: Data,
    y: Data = None,
    z: Data = None,
    *,
    data: Data = None,
    learner: LearnerLike = "auto",
    x_model: LearnerLike = "auto",
    loss: LossLike = "squared",
    permutation: str = "conditional",
    refit: bool = True,
    n_resamples: int | None = None,
    n_steps: int = DEFAULT_STEPS,
    test_size: Option = None,
    n_folds: int | None = None,
    time: Data = None,
    unlabeled: Data = None,
    n_repeats: int = 1,
    missing: str = "drop",
    rng: Rng = None,
    n_jobs: int | None = None,
) -> Result:
    """Test whether a learner does better on the real data than when refitted with x permuted.

    Notes
    -----
    The default learner, least squares and scikit-learn's ``Ridge`` are refitted in closed form. Its level
    rests on `x_model`, as `cpt`'s does. By default it holds out 35% of the rows; folds are combined by
    Bonferroni's rule.

    Examples
    --------
    >>> import numpy as np, pycit
    >>> x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> pycit.coinp(x, z**2 + x + noise, z, rng=0).pvalue < 0.01
    True
    """
    models, conditional = Models.of(learner, x_model, as_loss(loss)), permutation == "conditional"
    outcome = partial(_outcome, conditional=conditional, refit=refit, n_resamples=n_resamples, n_steps=n_steps)
    sample = as_sample(x, y, z, data, time=time, unlabeled=unlabeled, missing=missing)
    plan = Plan.of(HOLD_OUT, test_size, n_folds, n_repeats, rng, n_jobs)
    return run(Test("coinp", "Conditional independence predictive test (COINP)", outcome), sample, plan, models)


def _outcome(fits: Fits, conditional: bool, refit: bool, n_resamples: int | None, n_steps: int) -> Outcome:
    split, parts = fits.split, PARTS if refit else PARTS[1:]
    laws = [fits.on_training_rows().conditional(part) for part in parts] if conditional else None
    resamplers: list[Resampler] = [
        permute(fits, laws[j], n_steps, part) if laws else Shuffle(split.part(part).x.values, split.stream(part))
        for j, part in enumerate(parts)
    ]
    draws = "conditional permutations" if conditional else "uniform permutations"
    if not refit:
        return loss_rank(fits, resamplers[0], draws, n_resamples or DEFAULT_RESAMPLES, laws[0] if laws else None)
    refits = joint_family(fits).refits(laws, resamplers[0])
    default, block = (DEFAULT_RESAMPLES, 0) if refits.cost is None else (_GENERAL_RESAMPLES, _REFITS_A_TASK)
    risks = partial(_risks, refits, resamplers)
    null = resample(risks, n_resamples or default, len(split.sample), refits.cost, fits.plan.n_jobs, block)
    observed = _risks(refits, [Observed(split.train.x.values), Observed(split.test.x.values)], 0, 1)[0]
    if conditional and fits.models.law.is_searched:
        null = with_excess_scatter(null, fits, joint_family(fits).fit(resampled=True).at_z, resamplers[1])
    fits.report.settings["y given x and z"] = refits.description
    # Both the slope that is learned and the score that tests it vary more where rows are dependent.
    null = widened(null, dependence_factor(fits))
    return rank_among(float(observed), null, "hold-out risk", f"refits on {draws}", "less")


def _risks(refits: Refits, resamplers: list[Resampler], block: int, n_draws: int) -> Array:
    return refits.risks(*(resampler.tiles(block, n_draws) for resampler in resamplers))
