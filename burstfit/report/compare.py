"""A comparison's verdicts, in plain sentences."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from burstfit.commands.compare.run import FAINT_MEAN
from burstfit.messages import counted
from burstfit.report.fit import NOT_FITTED, unit_name
from burstfit.report.terminal import short
from burstfit.runs.result import Result

type Row = Mapping[str, Any]

ESSENTIAL = ("gene", "group", "model", "status", "probability", "log_evidence", "elpd_diff", "dse", "high_k")
_MOST_TOLD = 6
_TIE, _CLEAR = 3.0, 20.0
_STRENGTHS = ((150.0, "decisively"), (_CLEAR, "strongly"), (_TIE, "moderately"))
"""Odds, after Kass and Raftery (1995)."""
_LEAST_GAP = 4.0
"""A difference in elpd counts where it exceeds this and two standard errors, which are too small for close models."""
_SLOW_OR_TWO = "A snapshot cannot tell slow switching from two kinds of cell; that takes a marker or a time course."


def explain(result: Result) -> Iterator[str]:
    if not len(result.table):
        return
    rows = result.table.to_dict("records")
    units = [list(own) for _, own in groupby(rows, lambda row: (row["gene"], row["group"]))]
    if len(units) <= _MOST_TOLD:
        yield from (f"\n{unit_name(unit[0])}: " + " ".join(_sentences(unit)) for unit in units)
    elif len(units[0]) > 1:
        yield "\n" + _tally(units)


def _sentences(rows: list[Row]) -> Iterator[str]:
    scored, failed = [row for row in rows if row["status"] == "ok"], [row for row in rows if row["status"] != "ok"]
    if not scored:
        yield NOT_FITTED[failed[0]["status"]]
    elif failed:
        yield f"No model is named the winner, since {failed[0]['model']} has no score."
        yield NOT_FITTED[failed[0]["status"]]
    elif len(rows) == 1:
        yield "Only one model was scored; list others in --models to weigh it against them."
    else:
        first, second = _by_evidence(rows)[:2]
        yield _odds(first, second)
        if first["observed_mean"] < FAINT_MEAN and any(row["model"] == "poisson" for row in rows if row is not first):
            yield "With so few molecules, odds against poisson may only reflect the priors on the mean."
        yield _prediction(first, sorted(rows, key=lambda row: -row["elpd_loo"]))
        close = {row["model"].partition(":")[0] for row in rows if row["probability"] * _CLEAR > first["probability"]}
        if close >= {"telegraph", "nb-mixture"}:
            yield _SLOW_OR_TWO
    if shaky := [f"{counted(row['high_k'], 'cell')} under {row['model']}" for row in scored if row["high_k"]]:
        yield f"Pareto k is high for {', '.join(shaky)}, where elpd may be too kind."


def _by_evidence(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: -row["log_evidence"])


def _odds(first: Row, second: Row) -> str:
    odds = first["probability"] / max(second["probability"], 1e-300)
    told = "over a million to 1" if odds > 1e6 else f"{short(odds)} to 1"
    for least, strength in _STRENGTHS:
        if odds >= least:
            return f"The evidence {strength} favours {first['model']}, by {told} against {second['model']}."
    return f"The evidence cannot separate {first['model']} from {second['model']}: the odds are only {told}."


def _prediction(favourite: Row, rows: list[Row]) -> str:
    """`rows` are in order of elpd."""
    best = rows[0]["model"]
    rival = rows[1] if favourite is rows[0] else favourite
    gap = f"{-rival['elpd_diff']:.1f} ± {rival['dse']:.1f} in elpd"
    clear = -rival["elpd_diff"] > max(2 * rival["dse"], _LEAST_GAP)
    lead = f"{'clearly' if clear else 'though not clearly'} ({gap} over {rival['model']})"
    if favourite is rows[0]:
        return f"Cross-validation agrees that {best} predicts best, {lead}."
    return f"Cross-validation disagrees: {best} predicts best, {lead}. Only the evidence depends much on the priors."


def _tally(units: list[list[Row]]) -> str:
    ranked = [_by_evidence(unit) for unit in units if unit[0]["probability"] >= 0]
    wins = Counter(
        first["model"] for first, second, *_ in ranked if first["probability"] >= _TIE * second["probability"]
    )
    listed = ", ".join(f"{model} for {number:,}" for model, number in wins.most_common()) or "no model"
    differ = sum(first["elpd_diff"] < -max(2 * first["dse"], _LEAST_GAP) for first, *_ in ranked)
    out = Counter(
        row["model"] for first, *rest in ranked for row in rest if row["probability"] * _CLEAR < first["probability"]
    )
    ruled_out = ", ".join(f"{model} in {number:,}" for model, number in out.most_common()) or "no model"
    return (
        f"Of {counted(len(ranked), 'comparison')}, the evidence favours {listed}, by {_TIE:g} to 1 or more, and leaves "
        f"{len(ranked) - wins.total():,} open. At {_CLEAR:g} to 1 it rules out {ruled_out}. "
        f"Cross-validation clearly disagrees with it in {differ:,}."
    )
