"""The sizes past which stangen refuses at once, rather than run out of time or memory."""

TEXT_CHARACTERS = 50_000
NESTING = 60
"""Brackets, chained operators and definitions or formulas within one another."""
EXPRESSION_NODES = 20_000
"""In one expression, with its definitions and its parameters' formulas written out."""
TERMS = 2_000
"""In one formula, once `*` and `^` are expanded."""
CROSSED_PAIRS = 100_000
"""In one `*`, `:` or step of `^`, before repeats are removed."""
COEFFICIENTS = 5_000
"""In one formula, once factors are expanded."""
EFFECTS_PER_GROUP = 200
MEMBERS = 100
"""The columns of one `mm`."""
RELATED_LEVELS = 3_000
"""Of a known covariance, which is dense and is saved with the fit."""
CBIND_COLUMNS = 50
LEVEL_PARAMETERS = 500
"""The levels of a parameter with an index."""
OFFERS = 30
"""The columns of one `among`."""
RACERS = 30
MARGINS_WITH_FORMULAS = 8
"""The outcomes of a copula whose correlations have formulas."""
HIDDEN_STATES = 8
"""The families of one Markov mixture."""
RESIDUAL_LAGS = 24
"""The order of `ar` or `ma`."""
PROCESS_INPUTS = 10
PROCESS_POINTS = 300
"""The distinct inputs of an exact Gaussian process, whose every gradient costs their cube."""
PROCESS_BASIS = 1_000
DESIGN_CELLS = 200_000_000
"""Rows times coefficients of one formula; also rows times the levels of a state."""
SUM_ERROR = 1e-6
"""How far shares may be from adding up to 1."""
DRAW_CELLS = 500_000_000
"""Chains times draws times the numbers kept for each draw."""
