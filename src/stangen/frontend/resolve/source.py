"""A model as the user gives it: text, and the families, priors and tables passed beside it."""

import re
import textwrap
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from stangen.errors import StangenError
from stangen.frontend.statements.autocorrelation import with_result_names
from stangen.frontend.statements.functions import read_functions, written_out
from stangen.frontend.statements.level_parameters import Unindexed
from stangen.frontend.statements.sorting import (
    RESULT_PREFIXES,
    Statements,
    is_prior,
    may_be_prior,
    sort,
)
from stangen.frontend.statements.targets import result_name
from stangen.frontend.syntax import tree
from stangen.frontend.syntax.mistakes import KEEPING_PRIORS
from stangen.frontend.syntax.parser import parse, parse_expression
from stangen.ir.groups import Covariance
from stangen.ir.writing import target_text


@dataclass(frozen=True)
class Source:
    text: str
    family: str | Mapping[str, str] | None = None
    priors: Mapping[str, str] = field(default_factory=dict)
    tables: Mapping[str, Covariance] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise StangenError(
                f"The model must be text, not {type(self.text).__name__}.",
                fix='Pass it as "y ~ x", or read its file with Path(...).read_text().',
            )
        families = self.family if isinstance(self.family, Mapping) else {"": self.family or ""}
        for option, given, fix in (
            ("family", families, 'Write "student", or {"rt": "lognormal"}.'),
            ("priors", self.priors, f'Write {{"beta": "normal(0, 1)"}}. {KEEPING_PRIORS}'),
        ):
            if not isinstance(given, Mapping):
                cause = f"{option}= takes a dict, not {type(given).__name__}."
                raise StangenError(cause, fix=fix)
            for part in (part for pair in given.items() for part in pair):
                if not isinstance(part, str):
                    cause = f"{option}= takes text, not {type(part).__name__}."
                    raise StangenError(cause, fix=fix)

    @property
    def whole_text(self) -> str:
        """The text, followed by what was given beside it."""
        family = self.family if isinstance(self.family, str | None) else dict(self.family)
        beside = [f"# family: {family}"] if family else []
        beside += ["# These priors replace any of the same name:"] if self.priors else []
        lines = textwrap.dedent(self.text.replace("\r\n", "\n")).strip()
        return "\n".join([lines, *beside, *self.prior_lines])

    @property
    def prior_lines(self) -> list[str]:
        return [f"{_left_side(name)} ~ {prior}" for name, prior in self.priors.items()]


def _left_side(name: str) -> str:
    """A key of `priors=` is a result name as summaries show it, or a left side as in the text."""
    is_one_result = name.startswith(RESULT_PREFIXES) and not _is_written_list(name)
    is_one_result |= re.fullmatch(r"\w+\[.*\]", name) is not None and "]," not in name
    return target_text(name) if is_one_result else name


def _is_written_list(text: str) -> bool:
    """Of names or of arguments. In a result name, commas stand in brackets, with no space."""
    before_commas = (text[: comma.start()] for comma in re.finditer(",", text))
    return ", " in text or any(
        part.count("(") == part.count(")") and part.count("[") == part.count("]")
        for part in before_commas
    )


def read_statements(
    source: Source, columns: Collection[str] = ()
) -> tuple[Statements, dict[str | None, tree.Node]]:
    """The statements, and the families named outside the text; None is the first outcome."""
    given = source.family
    named = dict(given.items()) if isinstance(given, Mapping) else {None: given} if given else {}
    families: dict[str | None, tree.Node] = {n: parse_expression(f) for n, f in named.items()}
    nodes = parse(source.text)
    functions = read_functions(nodes)
    lines = [written_out(node, functions) for node in nodes if not isinstance(node, tree.Function)]
    outside = [written_out(parse_prior(line), functions) for line in source.prior_lines]
    lines, outside = with_result_names(lines, lines), with_result_names(outside, lines)
    unindexed = Unindexed.of(lines, columns)
    statements = sort(unindexed.lines(lines), families, columns)
    statements.by_level = unindexed.found
    statements.functions = functions
    outside = [unindexed.line(line) for line in outside]
    statements.declared |= {name.name: name for name in unindexed.names(outside)}
    replaced = {result_name(node) for prior in outside for node in prior.targets}
    kept = [
        replace(prior, targets=tuple(n for n in prior.targets if result_name(n) not in replaced))
        for prior in statements.priors
    ]
    # A replaced prior still gives its parameter the link that it was written under.
    targets = (node for prior in statements.priors for node in prior.targets)
    statements.linked = [node for node in targets if isinstance(node, tree.Call)]
    statements.priors = [*kept, *outside]
    return statements, families


def parse_prior(line: str) -> tree.Tilde:
    nodes = parse(line)
    prior = nodes[0] if len(nodes) == 1 and isinstance(nodes[0], tree.Tilde) else None
    if not (prior and (is_prior(prior) or may_be_prior(prior))):
        raise StangenError(
            "This is not a prior.",
            nodes[0].span if nodes else None,
            "Write a name and a distribution, such as beta ~ normal(0, 1).",
        )
    return prior
