"""What a reader is shown of `compare`: the columns that matter most, and its verdicts in sentences."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple, Self

from burstfit.messages import counted, option
from burstfit.readable.course import stimulus_verdicts
from burstfit.readable.labels import number, reason_in_full
from burstfit.readable.rows import SummaryRow, rows_of
from burstfit.readable.saved import model_of
from burstfit.runs.result import Result

ESSENTIAL = ("gene", "group", "model", "status", "probability", "log_evidence", "elpd_diff", "dse", "high_k")
"""The columns to keep on a narrow terminal, the most important first."""

_MOST_PARAGRAPHS = 6
"""More comparisons than this get one tally instead."""
_MODERATE_ODDS = 3.0
_STRONG_ODDS = 20.0
_DECISIVE_ODDS = 150.0
_STRENGTHS = {_DECISIVE_ODDS: "decisively", _STRONG_ODDS: "strongly", _MODERATE_ODDS: "moderately"}
"""By the least odds that earn the word, after Kass and Raftery (1995)."""
_MILLION = 1e6
_LEAST_CLEAR_GAP = 4.0
"""In elpd. Standard errors alone will not do, as they are too small for models that predict alike."""


class _Score(NamedTuple):
    """How one model did on one gene. The fields but `label` are the table's columns."""

    label: str
    log_evidence: float
    probability: float
    elpd_loo: float
    elpd_diff: float
    dse: float

    @classmethod
    def of(cls, row: SummaryRow) -> Self:
        return cls(row.text("model"), *(row.number(column) for column in cls._fields[1:]))

    @property
    def predicts_clearly_worse(self) -> bool:
        """Whether its elpd trails the best model's by more than two standard errors, and by enough to matter."""
        return -self.elpd_diff > max(2 * self.dse, _LEAST_CLEAR_GAP)

    def rules_out(self, other: Self) -> bool:
        """Whether the odds against the other model are strong."""
        return self.probability > _STRONG_ODDS * other.probability


def explain(result: Result) -> Iterator[str]:
    """A paragraph for each gene and group or, where there are many, one that tallies them."""
    comparisons = [list(rows) for _, rows in groupby(rows_of(result.table), _gene_and_group)]
    if len(comparisons) <= _MOST_PARAGRAPHS:
        for rows in comparisons:
            yield f"{rows[0].title}: {describe(rows, result)}"
    elif len(comparisons[0]) > 1:
        yield _tally(comparisons)


def describe(rows: list[SummaryRow], result: Result) -> str:
    """The verdict on one gene in one group, as a paragraph of plain text. `rows` are its rows in `result`."""
    scored = [row for row in rows if row.is_ok]
    failed = [row for row in rows if not row.is_ok]
    if not scored:
        sentences = [reason_in_full(failed[0].status)]
    elif failed:
        sentences = [f"No model is named the winner, since {failed[0].text('model')} has no score."]
        sentences.append(reason_in_full(failed[0].status))
    elif len(rows) == 1:
        sentences = [f"Only one model was scored; list others in {option('models')} to weigh it against them."]
    else:
        sentences = list(_verdict(rows, result))
    unreliable = [
        f"{counted(row.whole('high_k'), 'cell')} under {row.text('model')}"
        for row in scored
        if row.number("high_k") > 0
    ]
    if unreliable:
        sentences.append(f"Pareto k is high for {', '.join(unreliable)}, where elpd may be too kind.")
    return " ".join(sentences)


def _gene_and_group(row: SummaryRow) -> tuple[str, str]:
    return row.text("gene"), row.text("group")


def _by_evidence(rows: list[SummaryRow]) -> list[_Score]:
    """The best first."""
    return sorted(map(_Score.of, rows), key=lambda score: -score.log_evidence)


def _verdict(rows: list[SummaryRow], result: Result) -> Iterator[str]:
    """Sentences on two or more models that were all scored."""
    scores = _by_evidence(rows)
    favourite, *others = scores
    yield _odds(favourite, others[0])
    yield _prediction(favourite, scores)
    stimuli = [model_of(result, score.label).stimulus for score in scores]
    if all(stimuli):
        yield from stimulus_verdicts([own for own in stimuli if own], [score.probability for score in scores])
    plausible = [model_of(result, score.label) for score in scores if not favourite.rules_out(score)]
    if any(model.has_promoter for model in plausible) and any(model.name == "nb-mixture" for model in plausible):
        yield "A snapshot cannot tell slow switching from two kinds of cell; that takes a marker or a time course."


def _odds(favourite: _Score, runner_up: _Score) -> str:
    """How strongly the evidence favours one model over the next."""
    if favourite.probability > _MILLION * runner_up.probability:
        odds = _MILLION
        told = "over a million to 1"
    else:
        odds = favourite.probability / runner_up.probability
        told = f"{number(odds)} to 1"
    for least, strength in _STRENGTHS.items():
        if odds >= least:
            return f"The evidence {strength} favours {favourite.label}, by {told} against {runner_up.label}."
    return f"The evidence cannot separate {favourite.label} from {runner_up.label}: the odds are only {told}."


def _prediction(favourite: _Score, scores: list[_Score]) -> str:
    """Whether cross-validation picks the model that the evidence favours, and how clearly."""
    best, second, *_ = sorted(scores, key=lambda score: -score.elpd_loo)
    agrees = best is favourite
    rival = second if agrees else favourite
    clearness = "clearly" if rival.predicts_clearly_worse else "though not clearly"
    finding = f"{best.label} predicts best, {clearness} ({-rival.elpd_diff:.1f} ± {rival.dse:.1f} in elpd"
    finding += f" over {rival.label})"
    if agrees:
        return f"Cross-validation agrees that {finding}."
    return f"Cross-validation disagrees: {finding}. Only the evidence depends much on the priors."


def _tally(comparisons: list[list[SummaryRow]]) -> str:
    """How often each model wins and is ruled out, among the genes that every model could fit."""
    ranked = [_by_evidence(rows) for rows in comparisons if rows[0].has("probability")]
    wins: Counter[str] = Counter()
    ruled_out: Counter[str] = Counter()
    disagreements = 0
    for favourite, *others in ranked:
        if favourite.probability >= _MODERATE_ODDS * others[0].probability:
            wins[favourite.label] += 1
        ruled_out.update(other.label for other in others if favourite.rules_out(other))
        disagreements += favourite.predicts_clearly_worse
    winners = ", ".join(f"{label} for {times:,}" for label, times in wins.most_common()) or "no model"
    losers = ", ".join(f"{label} in {times:,}" for label, times in ruled_out.most_common()) or "no model"
    return (
        f"Of {counted(len(ranked), 'comparison')}, the evidence favours {winners}, by {_MODERATE_ODDS:g} to 1 or more, "
        f"and leaves {len(ranked) - wins.total():,} open. At {_STRONG_ODDS:g} to 1 it rules out {losers}. "
        f"Cross-validation clearly disagrees with it in {disagreements:,}."
    )
