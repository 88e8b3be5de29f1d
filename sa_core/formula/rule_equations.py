"""An update rule written as assignments that execute in order, elementwise on the coordinates.

The inputs are w, the noisy observation g, the step size a and the step number k. Any other
assigned name is optimizer state, initialized to 0. The last line assigns w. Assigned names that
differ in letter case are distinct, except as described in `_find_input_spellings`.

A rule may also use grad(x), randn(), loss and steps, unless it assigns or declares that name.
"""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from sa_core.common.errors import InputError, format_spelling_hint, shorten_text
from sa_core.common.i18n import _
from sa_core.formula.constants import build_name_conflict_error
from sa_core.formula.expression import (
    REDUCTION_FUNCTIONS,
    STEP_FUNCTION_ARITIES,
    CallNode,
    Expression,
    NameNode,
    fold_expressions,
    get_expression_depth,
    get_free_variables,
    list_subexpressions,
    substitute_variables,
)
from sa_core.formula.names import NAME_PATTERN, resolve_name
from sa_core.formula.parser import ALL_RESERVED_NAMES, normalize_formula_text, parse_formula
from sa_core.formula.printing import format_latex

RULE_INPUT_NAMES = ("w", "g", "a", "k")
_OPTIONAL_INPUT_NAMES = ("loss", "steps")
MAX_RULE_LINES = 24
MAX_RULE_LENGTH = 2000
_MAX_NODE_COUNT = 400
_MAX_INLINED_DEPTH = 80
_MAX_REDUCTION_COUNT = 8
_MAX_STEP_CALL_COUNT = 16
_LATEX_SYMBOLS = {
    "w": "w_k",
    "g": r"\tilde g",
    "a": "a_k",
    "momentum": r"\mu",
    "eps": r"\epsilon",
    "weight_decay": r"\lambda",
}
_ASSIGNMENT_PATTERN = re.compile(rf"\s*({NAME_PATTERN})\s*([-+*/]?)(=|←|<-|:=)")


class RuleAssignment(NamedTuple):
    name: str
    formula: Expression


class StepCall(NamedTuple):
    """One call of grad or randn."""

    line_index: int
    node: CallNode
    label: str  # unique within the rule, such as "grad(h)"


@dataclass(frozen=True)
class RuleEquations:
    assignments: tuple[RuleAssignment, ...]
    optional_inputs: tuple[str, ...] = ()  # those of loss and steps that are read and not shadowed
    output_name: str = ""  # the variable that is reported in place of w, if any

    @cached_property
    def step_calls(self) -> tuple[StepCall, ...]:
        """The calls of grad and randn, in the order of their evaluation."""
        calls: list[StepCall] = []
        for line_index, (_name, formula) in enumerate(self.assignments):
            for node in list_subexpressions(formula):
                if isinstance(node, CallNode) and node.function in STEP_FUNCTION_ARITIES:
                    argument = getattr(node.arguments[0], "name", "…")
                    label = f"grad({argument})" if node.function == "grad" else "randn()"
                    while any(call.label == label for call in calls):
                        label += "′"
                    calls.append(StepCall(line_index, node, label))
        return tuple(calls)

    @cached_property
    def grad_call_count(self) -> int:
        return sum(call.node.function == "grad" for call in self.step_calls)

    @property
    def uses_grad(self) -> bool:
        return self.grad_call_count > 0

    @property
    def uses_randn(self) -> bool:
        return len(self.step_calls) > self.grad_call_count

    @property
    def uses_loss(self) -> bool:
        return "loss" in self.optional_inputs

    @property
    def uses_steps(self) -> bool:
        return "steps" in self.optional_inputs

    @property
    def reuses_sample(self) -> bool:
        """Whether the rule evaluates the problem again on the step's sample."""
        return self.uses_grad or self.uses_loss

    @cached_property
    def extension_names(self) -> tuple[str, ...]:
        """The names among grad, randn, loss, steps and output that the rule uses."""
        functions = dict.fromkeys(call.node.function for call in self.step_calls)
        return (*functions, *self.optional_inputs, *(["output"] if self.output_name else []))

    @cached_property
    def observation_count(self) -> int:
        """The observation count per step: one per grad call, plus one if g is read; at least 1."""
        for name, formula in self.assignments:
            if "g" in get_free_variables(formula):
                return self.grad_call_count + 1
            if name == "g":
                break
        return max(self.grad_call_count, 1)

    @cached_property
    def state_names(self) -> tuple[str, ...]:
        """The persistent variables: `output_name` and the names read before assignment."""
        unassigned_names = {assignment.name for assignment in self.assignments} - set(
            RULE_INPUT_NAMES
        )
        state_names = {self.output_name} - {""}
        for name, formula in self.assignments:
            state_names |= get_free_variables(formula) & unassigned_names
            unassigned_names.discard(name)
        return tuple(sorted(state_names))

    @cached_property
    def assignment_labels(self) -> tuple[str, ...]:
        """A label for each assignment except the last. Intermediate values get prime marks."""
        names = [assignment.name for assignment in self.assignments[:-1]]
        labels = []
        for index, name in enumerate(names):
            is_intermediate = name in RULE_INPUT_NAMES or name in names[index + 1 :]
            prime_count = names[: index + 1].count(name) if is_intermediate else 0
            labels.append(name + "′" * prime_count)
        return tuple(labels)

    @property
    def direction_name(self) -> str | None:
        """The name x if the last line is w = w - a*x and no input is reassigned, else None."""
        match self.assignments[-1].formula:
            case CallNode("-", (NameNode("w"), CallNode("*", (NameNode("a"), NameNode(name))))):
                labels = {"g", *self.assignment_labels}
                return name if name in labels and not {"w′", "a′", "g′"} & labels else None
        return None

    @cached_property
    def inlined_expressions(self) -> dict[str, Expression]:
        """The final value of each assigned name, in terms of the values before the step."""
        expressions: dict[str, Expression] = {}
        for name, formula in self.assignments:
            expressions[name] = substitute_variables(formula, expressions)
        return expressions

    @property
    def reduction_count(self) -> int:
        """The number of distinct calls to norm and sum."""
        nodes = list_subexpressions(*self.inlined_expressions.values())
        return sum(
            isinstance(node, CallNode) and node.function in REDUCTION_FUNCTIONS for node in nodes
        )

    @cached_property
    def latex_lines(self) -> tuple[str, ...]:
        """The assignments in LaTeX, with the subscripts k and k-1 on new and previous state."""
        symbols = _LATEX_SYMBOLS | {
            name: f"{{{format_latex(NameNode(name))}}}_{{k-1}}" for name in self.state_names
        }
        if self.uses_loss:
            symbols["loss"] = r"\tilde f(w_k)"
        labels = [*self.assignment_labels, ""]
        lines = []
        for (name, formula), label in zip(self.assignments, labels, strict=True):
            right_side = format_latex(formula, symbols)
            suffix = "'" * label.count("′") or "_k"
            symbols[name] = f"{{{format_latex(NameNode(name))}}}{suffix}" if label else "w_{k+1}"
            lines.append(f"{symbols[name]} = {right_side}")
        return tuple(lines)


class _Statement(NamedTuple):
    source: re.Match[str]  # the statement within the text of the whole rule
    target: str
    operator: str  # "+" in b += g; empty for a plain assignment
    formula_start: int  # index within the statement


@lru_cache(maxsize=64)
def parse_rule_equations(
    text: str, constants: tuple[str, ...], reject_g_call: bool = True, output: str | None = None
) -> RuleEquations:
    """Parse assignments separated by newlines or semicolons. A # starts a comment.

    Args:
        constants: The names of the rule's constants.
        reject_g_call: If false, parse the ambiguous g(x) as a product.
        output: The variable to report in place of w. The last line may then assign it.

    Raises:
        InputError: `text` is invalid. Its `position` is an index into the whole of `text`.
    """
    if len(text) > MAX_RULE_LENGTH:
        reason = _(
            "The rule is too long: expected at most {limit:,} characters, got {count:,}. "
            "Shorten it."
        )
        raise InputError(reason.format(limit=MAX_RULE_LENGTH, count=len(text)))
    text = re.sub("#.*", lambda comment: " " * len(comment[0]), normalize_formula_text(text))
    statements = [
        _split_statement(source, constants) for source in re.finditer(r"[^\s;][^\n;]*", text)
    ]
    assigned_names = [statement.target for statement in statements]
    ends_with_output = "w" in assigned_names and assigned_names[-1] == output != "w"
    if not statements or not (assigned_names[-1].lower() == "w" or ends_with_output):
        last_line = statements[-1].source[0].strip() if statements else ""
        reason = _(
            'The last line must assign w, got "{text}". '
            "End the rule with a line such as w = w - a*g."
        ).format(text=shorten_text(last_line))
        raise _build_line_error(statements[-1].source, reason) if statements else InputError(reason)

    declared_names = {name.lower() for name in (*constants, *assigned_names)}
    optional_inputs = [name for name in _OPTIONAL_INPUT_NAMES if name not in declared_names]
    step_functions = tuple(name for name in STEP_FUNCTION_ARITIES if name not in declared_names)

    def parse_statements(input_spellings: set[str], *extra_names: str) -> RuleEquations:
        targets = [
            statement.target.lower() if statement.target in input_spellings else statement.target
            for statement in statements
        ]
        names = (*RULE_INPUT_NAMES, *constants, *targets, *extra_names, *optional_inputs)
        names = tuple(dict.fromkeys(names))
        return RuleEquations(
            tuple(
                _parse_assignment(statement, target, names, step_functions, reject_g_call)
                for statement, target in zip(statements[:MAX_RULE_LINES], targets, strict=False)
            )
        )

    rule = parse_statements(_find_input_spellings(parse_statements(set(), "G")))
    _check_rule_size(rule, len(statements))
    read_names = _collect_read_names(rule)
    final_assignments = [RuleAssignment("w", NameNode("w"))] if ends_with_output else []
    return RuleEquations(
        (*rule.assignments, *final_assignments),
        tuple(name for name in optional_inputs if name in read_names),
        _resolve_output_name(output, rule),
    )


def _collect_read_names(rule: RuleEquations) -> set[str]:
    return set[str]().union(*(get_free_variables(formula) for _name, formula in rule.assignments))


def _resolve_output_name(output: str | None, rule: RuleEquations) -> str:
    """Return the variable of `rule` that `output` names; empty if that is w or `output` is unset.

    Raises:
        InputError: `rule` does not assign `output`. The error's path is ("output",).
    """
    names = ["w", *(name for name in rule.inlined_expressions if name not in RULE_INPUT_NAMES)]
    if name := resolve_name(output or "w", names):
        return "" if name == "w" else name
    reason = _('Expected a variable that the rule assigns, got "{name}". {hint}')
    hint = format_spelling_hint(str(output), names)
    raise InputError(reason.format(name=shorten_text(str(output)), hint=hint), ("output",))


def _check_rule_size(rule: RuleEquations, line_count: int) -> None:
    node_count = len(list_subexpressions(*(formula for _name, formula in rule.assignments)))
    depth = max(map(get_expression_depth, rule.inlined_expressions.values()))
    for quantity, actual_size, limit in (
        (_("number of lines"), line_count, MAX_RULE_LINES),
        (_("number of subexpressions"), node_count, _MAX_NODE_COUNT),
        (_("expression depth"), depth, _MAX_INLINED_DEPTH),
        (_("number of norm and sum calls"), rule.reduction_count, _MAX_REDUCTION_COUNT),
        (_("number of grad and randn calls"), len(rule.step_calls), _MAX_STEP_CALL_COUNT),
    ):
        if actual_size > limit:
            reason = _(
                "The rule is too large: the {quantity} is {count}; the maximum is {limit}. "
                "Simplify it."
            )
            raise InputError(reason.format(quantity=quantity, count=actual_size, limit=limit))


def _find_input_spellings(rule: RuleEquations) -> set[str]:
    """Return the names among W, G and A whose assignment overwrites the input w, g or a.

    `rule` is parsed with G and every assigned name distinct from the inputs. W is w if the last
    line assigns it. G and A are inputs if the rule reads neither g nor their lowercase form,
    or if as separate variables they could never change from 0, as in A = A/k.
    """
    read_names = _collect_read_names(rule)
    if rule.uses_grad:  # the rule needs no g, so G may be a variable of its own
        read_names.add("g")
    return ({rule.assignments[-1].name} & {"W"}) | {
        name
        for name in rule.inlined_expressions.keys() & {"G", "A"}
        if not read_names & {"g", name.lower()}
        or _preserves_zero(rule.inlined_expressions[name], name)
    }


def _preserves_zero(formula: Expression, name: str) -> bool:
    """Return whether the structure of `formula` makes it 0 when the variable `name` is 0."""

    def is_node_zero(node: Expression, *is_zero: bool) -> bool:
        match node:
            case CallNode("*" | "min"):
                return any(is_zero)
            case CallNode("/" | "^" | "negative" | "abs" | "sign" | "sqrt"):
                return is_zero[0]
            case CallNode("+" | "-" | "if"):
                return all(is_zero[-2:])
        return node == NameNode(name)

    return fold_expressions(is_node_zero, formula)[0]


def _split_statement(source: re.Match[str], constants: tuple[str, ...]) -> _Statement:
    """Extract and validate the assignment target of one statement."""
    match = _ASSIGNMENT_PATTERN.match(source[0])
    if not match:
        reason = _('Expected an assignment such as b = 0.9*b + g, got "{text}". Correct that line.')
        raise _build_line_error(source, reason.format(text=shorten_text(source[0].strip())))
    target, operator = match.group(1, 2)
    if target in ("k", *constants, *ALL_RESERVED_NAMES):
        raise _build_line_error(source, build_name_conflict_error(target).reason)
    return _Statement(source, target, operator, match.end())


def _parse_assignment(
    statement: _Statement,
    target: str,
    names: tuple[str, ...],
    step_functions: tuple[str, ...],
    reject_g_call: bool,
) -> RuleAssignment:
    start = statement.formula_start
    padded_text = " " * start + statement.source[0][start:].rstrip()  # preserves error positions
    try:
        formula = parse_formula(
            padded_text,
            names,
            allow_reductions=True,
            reject_g_call=reject_g_call,
            step_functions=step_functions,
        )
    except InputError as error:
        raise _build_line_error(statement.source, error.reason, error.position or 0) from None
    if statement.operator:
        formula = CallNode(statement.operator, (NameNode(target), formula))
    return RuleAssignment(target, formula)


def _build_line_error(source: re.Match[str], reason: str, position: int = 0) -> InputError:
    """Prefix `reason` with the line number. `position` is relative to the statement `source`."""
    line_number = source.string.count("\n", 0, source.start()) + 1
    message = _("Line {number}: {reason}").format(number=line_number, reason=reason)
    return InputError(message, position=source.start() + position)
