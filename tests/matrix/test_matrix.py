"""Every law on every model. A cell holds, or is refused as the tables here expect."""

import ast
import inspect
import itertools
import re
import zlib

import matplotlib
import pytest
from matrix import cell_laws, check_laws, comparison_laws, figure_laws, laws, models
from matrix import question_laws as asked
from matrix.features import CANNOT_MEET, KINDS, features
from matrix.models import ROWS, design

import stangen
from stangen.frontend.outcomes.heads import ADDITIONS
from stangen.frontend.resolve.source import Source, read_statements
from stangen.frontend.syntax import tree
from stangen.ir.terms import Factor
from stangen.library.families import FAMILIES
from stangen.library.terms import TERMS
from stangen.library.terms.uncertain import Uncertain

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

LAW_BOOKS = [laws, cell_laws, asked, check_laws, comparison_laws, figure_laws]
LAWS = [law for book in LAW_BOOKS for law in book.LAWS]
SLOW_LAWS = [law for book in LAW_BOOKS for law in book.SLOW_LAWS]
SLOW_ROWS = "race *_race *_custom *_kinds"
SLOWEST_ROWS = "rescor_diffusion learning_copula_race"
"""`make test` has no time even for their densities."""
COSTLY_TO_REFIT = """confidence deadline_and_cutoff grouped_rating learning_copula* learning_count
    learning_custom learning_measurement learning_offered_option learning_rating learning_shares
    paired_measurement rescor_diffusion switching_kinds switching_measurement truncated_slider"""
"""Ten folds and LOO's refits take many minutes on each, so these get five short folds."""
QUICK_WITH_CELLS = "censored_count exposure rescor strata_and_members"

BY_GROUP = "guessers strategies_* paired_kinds"
ANGLES = "von_mises probes"
LEVELS = "cumulative sratio cratio acat categorical ordinal_spread bandit *_rating *_option"
STATES = "bandit lagged autoregression censored_history learning_* strategies_* switching_*"
NO_MEAN = "logged_heavy_tails lba"
MARKOV = "switching_*"
SERIAL = "serial_*"
TRUE_VALUES = "true_* measured_predictor"
BARELY_IDENTIFIED = """grouped_rating learning_count learning_custom learning_measurement
    learning_rating paired_measurement"""
"""Under default priors their 120 rows leave heavy tails or rival modes, and a Bayes factor is
refused. So their evidence is taken under narrow priors."""

REFUSED = [
    (figure_laws.a_curve_of_an_expression_is_the_table_of_means, SERIAL, "takes a simulation"),
    (laws.stan_generates_the_evaluators_log_likelihood, TRUE_VALUES, "no generated quantities"),
    (comparison_laws.evidence_is_the_same_in_any_form, TRUE_VALUES, "no Bayes factor"),
    # Their 2,000 draws are worth about 100, and leave an error past the limit of 0.3.
    (
        comparison_laws.evidence_under_narrow_priors_is_the_same_in_any_form,
        "learning_measurement paired_measurement",
        "does not settle",
    ),
    *(
        (law, "true_*", "does not go with weights")
        for law in (
            laws.weights_are_dropped_and_repeated_rows,
            laws.weights_count_in_a_checks_statistics,
            laws.weights_count_in_the_outcomes_averages,
            check_laws.weights_count_in_a_check_of_an_expression,
        )
    ),
    (laws.stan_generates_the_evaluators_log_likelihood, BY_GROUP, "no log_lik for single rows"),
    (laws.simulated_data_has_no_gradient_at_the_truth, "intervals", "cannot be censored"),
    (laws.weights_are_dropped_and_repeated_rows, BY_GROUP, "does not take weights"),
    (laws.weights_count_in_a_checks_statistics, BY_GROUP, "does not take weights"),
    (laws.weights_count_in_the_outcomes_averages, BY_GROUP, "does not take weights"),
    (laws.weights_count_in_the_outcomes_averages, MARKOV, "does not take weights"),
    (laws.the_mean_is_that_of_many_responses, NO_MEAN, "no finite mean"),
    (laws.weights_count_in_the_outcomes_averages, NO_MEAN, "no finite mean"),
    (laws.weights_count_in_the_outcomes_averages, "learning_symptoms", "'w' changes within"),
    (laws.weights_count_in_the_outcomes_averages, "paired_measurement", "'w' changes within"),
    (laws.a_subset_has_its_rows_means, NO_MEAN, "no finite mean"),
    (laws.averages_are_sums_over_predictions, NO_MEAN, "no finite mean"),
    *((law, NO_MEAN, "no finite mean") for law in figure_laws.OF_THE_MEAN),
    (check_laws.a_check_summarizes_each_replicate_as_if_it_were_the_data, "intervals", "like with"),
    (check_laws.weights_count_in_a_check_of_an_expression, "intervals", "like with like"),
    (check_laws.weights_count_in_a_check_of_an_expression, BY_GROUP, "does not take weights"),
    (check_laws.a_report_holds_an_added_check, "intervals", "like with like"),
    (check_laws.a_recovery_simulates_one_draw_on_the_fits_rows, "intervals", "cannot be censored"),
    (check_laws.a_saved_fit_is_recovered_from_its_own_draws, "intervals", "cannot be censored"),
    *((law, NO_MEAN, "no finite mean") for law in asked.OF_THE_MEAN),
    (asked.a_cell_has_its_numbers_at_their_means, STATES, "comes from a sequence"),
    (asked.a_total_effect_is_the_mean_of_free_runs, "strategies_custom", "drawn together"),
    (asked.cells_cross_the_factors, STATES, "comes from a sequence"),
    (asked.r2_is_the_share_of_simulated_variance, "lba", "no finite mean"),
    (asked.r2_is_the_share_of_simulated_variance, f"{ANGLES} {LEVELS}", "There is no R²"),
]
"""A law, the rows on which it meets an error, and that error's words."""

EXEMPT = [
    *(
        (law, SERIAL, "its rows depend on earlier ones")
        for law in (
            laws.weights_are_dropped_and_repeated_rows,
            laws.weights_count_in_a_checks_statistics,
            check_laws.weights_count_in_a_check_of_an_expression,
        )
    ),
    *(
        (
            law,
            "measured_predictor",
            "a weighted row has one true value, and its copies have several",
        )
        for law in (
            laws.weights_are_dropped_and_repeated_rows,
            laws.weights_count_in_a_checks_statistics,
            check_laws.weights_count_in_a_check_of_an_expression,
        )
    ),
    *(
        (law, "paired_*", "the copies of a row are one observation")
        for law in (
            laws.weights_are_dropped_and_repeated_rows,
            laws.weights_count_in_a_checks_statistics,
            check_laws.weights_count_in_a_check_of_an_expression,
        )
    ),
    (asked.a_slope_is_the_limit_of_differences, MARKOV, "other predictors change the beliefs"),
    (
        comparison_laws.rows_that_are_held_out_only_lose_their_own_terms,
        MARKOV,
        "a row that is held out says nothing of the later rows' hidden state",
    ),
    (laws.simulated_data_has_no_gradient_at_the_truth, "uniform", "its support has a parameter"),
    (laws.one_column_space_gives_one_estimate, "uniform", "its mode is at an edge"),
    (laws.weights_are_dropped_and_repeated_rows, STATES, "its rows depend on earlier ones"),
    (laws.weights_count_in_a_checks_statistics, "intervals", "its values are drawn"),
    (laws.weights_count_in_a_checks_statistics, STATES, "its rows depend on earlier ones"),
    (
        check_laws.weights_count_in_a_check_of_an_expression,
        STATES,
        "its rows depend on earlier ones",
    ),
    (
        laws.a_mean_is_given_the_recorded_outcomes_that_predict_it,
        "confidence",
        "to condition on a draw in a copula also moves the other outcome's normal score",
    ),
    (
        laws.memberships_are_bayes_rule,
        "truncated_mixture learning_measurement learning_count",
        "truncation changes the weights",
    ),
    *(
        (law, ANGLES, "a mean direction is not an average")
        for law in (
            laws.averages_are_sums_over_predictions,
            laws.weights_count_in_the_outcomes_averages,
            figure_laws.a_curve_averages_the_predictions,
            asked.means_and_their_ratios_are_sums_over_predictions,
            asked.an_interaction_is_a_difference_of_differences,
            asked.a_slope_is_the_limit_of_differences,
        )
    ),
]
"""A law, the rows on which it is not true, and the reason of mathematics."""


ABOUT = {
    asked.a_total_effect_is_the_mean_of_free_runs: r"state |markov|\*correct",
    asked.a_mean_direction_is_that_of_all_responses: "von_mises",
    laws.a_groups_coefficients_are_its_predictions: r"\| (lab/)?subject\)",
    laws.a_mean_is_given_the_recorded_outcomes_that_predict_it: r"shift\[first|\*correct",
    laws.memberships_are_bayes_rule: r"mixture\(",
}
"""The laws that ask about one feature, and how a row's text shows that it has that feature."""

STAND_INS = [
    (
        comparison_laws.kfold_is_near_loo,
        comparison_laws.five_short_folds_are_near_loo,
        COSTLY_TO_REFIT,
    ),
    (
        comparison_laws.evidence_is_the_same_in_any_form,
        comparison_laws.evidence_under_narrow_priors_is_the_same_in_any_form,
        BARELY_IDENTIFIED,
    ),
]
"""A law, another that takes its place, and the rows on which it does."""


def is_among(name, rows):
    return bool(re.fullmatch("|".join(rows.replace("*", ".*").split()), name))


def entry(table, law, name):
    for listed, rows, words in table:
        if listed is law and is_among(name, rows):
            return words
    return None


def marks(name, law):
    """`make test` runs a fixed quarter of the cells, and `make thorough` the rest."""
    if law in SLOW_LAWS:
        return [pytest.mark.validate]
    if is_among(name, SLOWEST_ROWS):
        return [pytest.mark.thorough]
    if law in cell_laws.LAWS:
        return [] if is_among(name, QUICK_WITH_CELLS) else [pytest.mark.thorough]
    is_quick = (
        not is_among(name, SLOW_ROWS) and zlib.crc32(f"{name}-{law.__name__}".encode()) % 4 == 0
    )
    return [] if is_quick or law is laws.stan_has_the_evaluators_density else [pytest.mark.thorough]


def applies(law, name):
    for usual, stand_in, rows in STAND_INS:
        if law in (usual, stand_in):
            return is_among(name, rows) == (law is stand_in)
    return law not in ABOUT or bool(re.search(ABOUT[law], ROWS[name].text, re.DOTALL))


def cells():
    for name, law in itertools.product(ROWS, [*LAWS, *SLOW_LAWS]):
        if entry(REFUSED, law, name) or (applies(law, name) and not entry(EXEMPT, law, name)):
            yield pytest.param(name, law, id=f"{name}-{law.__name__}", marks=marks(name, law))


@pytest.mark.parametrize(("name", "law"), list(cells()))
def test_cell(name, law, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    if words := entry(REFUSED, law, name):
        with pytest.raises(stangen.StangenError, match=words):
            law(ROWS[name])
    else:
        law(ROWS[name])


def test_every_family_term_and_addition_has_a_row():
    specs = [row.model.compiled.spec for row in ROWS.values()]
    families = {c.family.name for spec in specs for o in spec.scored for c in o.components}
    assert families == {"custom", "race", *FAMILIES}
    terms = (term for spec in specs for name in spec.predictors for term in spec.all_terms(name))
    assert {type(factor) for term in terms for factor in term} == {
        Factor,
        Uncertain,
        *TERMS.values(),
    }
    heads = (o for row in ROWS.values() for o in read_statements(Source(row.text))[0].outcomes)
    added = [node for head in heads if head.additions for node in head.additions.walk()]
    assert {node.function for node in added if isinstance(node, tree.Call)} >= {*ADDITIONS}


def test_every_row_has_all_its_priors():
    """A law about priors would hold in vain where one is missing."""
    lacking = [name for name, row in ROWS.items() if "missing" in {*row.model.priors["source"]}]
    assert not lacking


def test_every_pair_of_features_meets_on_some_outcome():
    found = [features(r.model, o) for r in ROWS.values() for o in r.model.compiled.spec.scored]
    pairs = {*itertools.combinations(sorted(found[0]), 2)}
    met = {(a, b) for a, b in pairs if any(has[a] and has[b] for has in found)}
    assert pairs - met == {*CANNOT_MEET, *itertools.combinations(sorted(KINDS), 2)}


@pytest.mark.parametrize("pair", CANNOT_MEET, ids="-".join)
def test_features_that_cannot_meet_are_refused(pair):
    words = (
        "does not take|the same kind of value|must be a plain column|part of a copula|"
        "cannot describe|Each entry of cbind|changes from row to row"
    )
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(CANNOT_MEET[pair], design(5).assign(y=lambda table: table["size"]))


def test_every_public_method_is_in_a_law():
    nodes = ast.walk(ast.parse("".join(map(inspect.getsource, [*LAW_BOOKS, models]))))
    called = {getattr(node.func, "attr", None) for node in nodes if isinstance(node, ast.Call)}
    for owner in (stangen.Model, stangen.Fit):
        for name, method in inspect.getmembers(owner, inspect.isfunction):
            is_public = not name.startswith("_") and "stable interface" not in (
                method.__doc__ or ""
            )
            assert name in called or not is_public, name
