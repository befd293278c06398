"""A user's own promoter, from a short TOML file. `examples/off_low_high.toml` shows every key.

The file is data: names and numbers, of which nothing is ever run.
"""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from burstfit.errors import InputError
from burstfit.kinetics.steady_state import MOST_STATES
from burstfit.models.any_promoter import SchemeModel
from burstfit.models.quantities import (
    BURST_DURATION,
    BURST_RATE,
    KOFF,
    ON_FRACTION,
    PER_LIFETIME,
    InHours,
    Parameter,
    parameter_name,
)
from burstfit.models.scheme import Scheme, Switch, Synthesis
from burstfit.quoting import listing, quote, suggestion

MOST_RATES = 12
_KEYS = ("states", "transitions", "synthesis", "sites", "priors")
_RATE_NAME = re.compile(r"k[a-z0-9_]*(?<!_lower)(?<!_upper)(?<!_per_h)")
"""No other column of a table starts with k, so no rate can take one's name."""
_PRIOR_LIMITS = {"median": (1e-6, 1e6), "log_sd": (0.001, 5)}
_LARGEST_FILE = 100_000


def model_in_file(path: str) -> type[SchemeModel]:
    """The model that a TOML file describes. It is called by the file's name."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
        if len(content) > _LARGEST_FILE:
            raise InputError(f"{path} is over {_LARGEST_FILE:,} bytes, far too long for a promoter. Check the path.")
        return model_of_text(Path(path).name, content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it so.") from None


class FileModel(SchemeModel):
    """A model from a file, whose text goes into the run, so that the run can be used without the file."""

    text: ClassVar[str]
    # Here a burst may span several states, so its duration is no single rate's inverse.
    derived = (ON_FRACTION, BURST_RATE, replace(BURST_DURATION, in_hours=InHours("burst_duration_h", of_duration=True)))

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"scheme": self.text}

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers cannot import a class that was made from a file, so they make it again."""
        return _rebuilt, (self.name, self.text, {own.name: getattr(self, own.name) for own in fields(self)})


def _rebuilt(name: str, text: str, values: dict[str, Any]) -> FileModel:
    return model_of_text(name, text)(**values)


@cache
def model_of_text(name: str, text: str) -> type[FileModel]:
    """The model that this TOML text describes. Refuses any mistake, with the line or key."""
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{name} is not valid TOML: {error}.") from None
    return type("FileModel", (FileModel,), {"name": name, "text": text, "scheme": _Reader(name, document).scheme()})


@dataclass(frozen=True)
class _Reader:
    """Checks a parsed file, one key at a time."""

    source: str
    document: Mapping[str, Any]

    def scheme(self) -> Scheme:
        for key in self.document:
            if key not in _KEYS:
                self._refuse(key, f"is not a key of a promoter. {suggestion(key, _KEYS, 'keys')}")
        states = self._states()
        switches = tuple(self._switch(key, rate, states) for key, rate in self._table("transitions").items())
        self._require_connected(states, switches)
        synthesis = tuple(
            Synthesis(self._state(f"synthesis.{state}", state, states), (self._rate(f"synthesis.{state}", rate),))
            for state, rate in self._table("synthesis").items()
        )
        sites = self._sites(states, synthesis)
        return Scheme(
            states=states,
            switches=switches,
            synthesis=synthesis,
            sites=sites,
            parameters=self._parameters([switch.rate for switch in switches], [own.factors[0] for own in synthesis]),
        )

    def _refuse(self, key: str, problem: str) -> NoReturn:
        raise InputError(f"{self.source}: {quote(key)} {problem}")

    def _table(self, key: str) -> Mapping[str, Any]:
        table = self.document.get(key)
        if not (isinstance(table, dict) and table):
            self._refuse(key, f"must be a table with at least one entry. Add them under a line [{key}].")
        return table

    def _names(self, key: str) -> tuple[str, ...]:
        names = self.document.get(key)
        if not (isinstance(names, list) and names and all(isinstance(name, str) and name for name in names)):
            self._refuse(key, f'must be a list of names, as in {key} = ["off", "on"], above the first [table].')
        for name in names:
            if names.count(name) > 1:
                self._refuse(key, f"has {quote(name)} twice; keep one.")
        return tuple(names)

    def _states(self) -> tuple[str, ...]:
        states = self._names("states")
        if not 2 <= len(states) <= MOST_STATES:
            self._refuse("states", f"has {len(states)}; a promoter needs from 2 to {MOST_STATES}.")
        return states

    def _state(self, key: str, name: str, states: tuple[str, ...]) -> str:
        if name not in states:
            self._refuse(key, f"names the unknown state {quote(name)}. {suggestion(name, states, 'states')}")
        return name

    def _rate(self, key: str, name: object) -> str:
        if not (isinstance(name, str) and _RATE_NAME.fullmatch(name)):
            self._refuse(
                key,
                f"is {name!r:.60}; give the name of a rate, which starts with k and has only small letters, digits and "
                '_, such as "k_low". To fix a rate, give it a narrow prior.',
            )
        return parameter_name(name)

    def _switch(self, written: str, rate: object, states: tuple[str, ...]) -> Switch:
        key = f"transitions.{written}"
        ends = [name.strip() for name in re.split("->|→", written)]
        if len(ends) != 2 or ends[0] == ends[1]:
            self._refuse(key, 'must name two different states, as in "off -> on".')
        source, target = (self._state(key, name, states) for name in ends)
        return Switch(source, target, self._rate(key, rate))

    def _require_connected(self, states: tuple[str, ...], switches: tuple[Switch, ...]) -> None:
        """Without a way from every state to every other, there is no one steady state that uses them all."""
        jumps = [(switch.source, switch.target) for switch in switches]
        for source, target in jumps:
            if jumps.count((source, target)) > 1:
                self._refuse(f"transitions.{source} -> {target}", "is given twice; keep one.")
        for state in states:
            if all(source != state for source, _ in jumps):
                self._refuse("transitions", f"has no way out of the state {quote(state)}. Add one.")
            if all(target != state for _, target in jumps):
                self._refuse("transitions", f"has no way into the state {quote(state)}. Add one.")
        for state in states:
            reached = {state}
            for _ in states:
                reached |= {target for source, target in jumps if source in reached}
            if len(reached) < len(states):
                unreached = listing(other for other in states if other not in reached)
                self._refuse("transitions", f"has no way from the state {quote(state)} to {unreached}. Add one.")

    def _sites(self, states: tuple[str, ...], synthesis: tuple[Synthesis, ...]) -> tuple[str, ...]:
        """By default, every state that makes mRNA shows a site."""
        transcribing = tuple(own.state for own in synthesis)
        sites = self._names("sites") if "sites" in self.document else transcribing
        on = {self._state("sites", name, states) for name in sites} & set(transcribing)
        if not on or set(sites) == set(states):
            self._refuse(
                "sites", "must list some state that makes mRNA, and leave out some state, to tell ON from OFF."
            )
        return sites

    def _parameters(self, switching: list[str], synthesis: list[str]) -> tuple[Parameter, ...]:
        """A parameter for each rate that is named, with its prior."""
        priors: dict[str, tuple[str, object]] = {}
        for written, prior in self._table("priors").items():
            if parameter_name(written) in priors:
                self._refuse(f"priors.{written}", "is given twice, in two spellings; keep one.")
            priors[parameter_name(written)] = written, prior
        names = list(dict.fromkeys(switching + synthesis))
        for name in names:
            if name in switching and name in synthesis:
                self._refuse(
                    "synthesis", f"uses {quote(name)}, which is a rate of switching too. Give it a name of its own."
                )
            if name not in priors:
                written = "kon" if name == parameter_name("kon") else name
                self._refuse(
                    "priors", f"has none for {quote(written)}. Add: {written} = {{ median = 1, log_sd = 1.5 }}"
                )
        for name, (written, _) in priors.items():
            if name not in names:
                self._refuse(f"priors.{written}", "is the prior of no rate that is used. Use it, or remove it.")
        if len(names) > MOST_RATES:
            self._refuse(
                "priors", f"has {len(names)} rates; the limit is {MOST_RATES}. Let some transitions share one."
            )
        return tuple(
            Parameter(
                name=name,
                label=priors[name][0],
                unit=PER_LIFETIME,
                in_molecules=name in synthesis,
                in_hours=InHours(f"{name}_per_h"),
                prior=self._prior(*priors[name]),
                sensitivity_priors=KOFF.sensitivity_priors if name == KOFF.name else {},
                sensitivity_wording=KOFF.sensitivity_wording,
            )
            for name in names
        )

    def _prior(self, name: str, prior: object) -> tuple[float, float]:
        if not (isinstance(prior, dict) and prior.keys() == _PRIOR_LIMITS.keys()):
            self._refuse(f"priors.{name}", "must have just a median and a log_sd, as in { median = 1, log_sd = 1.5 }.")
        for key, (low, high) in _PRIOR_LIMITS.items():
            if type(prior[key]) not in (int, float) or not low <= prior[key] <= high:
                self._refuse(f"priors.{name}.{key}", f"is {prior[key]!r:.60}; give a number from {low:g} to {high:g}.")
        return float(prior["median"]), float(prior["log_sd"])
