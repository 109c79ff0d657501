"""Read times, conditions and replicates from the names of samples."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "wk": 604800, "mo": 2629800, "y": 31557600}
_SPELLINGS = {
    "s": "s sec secs second seconds",
    "min": "min mins minute minutes mn",
    "h": "h hr hrs hour hours hpi hpf zt ct",
    "d": "d day days dpi dpf dpc",
    "wk": "w wk wks week weeks",
    "mo": "mo month months",
    "y": "y yr yrs year years",
}
UNITS = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}

_NUMBER = r"(?P<number>(?:(?<![^_ (])-)?\d+(?:[.,]\d+)?)"
_START, _END = r"(?<![a-z])", r"(?![a-z])"
_MARK = r"(?:timepoint|time|tp|t)"
_WITH_UNIT = re.compile(
    rf"(?:{_START}{_MARK}[ _]?)?{_NUMBER}[ _]?(?P<unit>{'|'.join(UNITS)}|m)(?![a-z\d])",
    re.I,
)
_HOURS_AND_MINUTES = re.compile(
    r"(?<![\d.])(\d+) ?h(?: ?(?=\d\dm))?(\d\d)(?:min|m)?(?![a-z\d])", re.I
)
# In order of trust: in ``T2_ZT4`` the time is 4.
_MARKED = [
    re.compile(rf"{_START}(?P<unit>{marks}){_NUMBER}{_END}", re.I)
    for marks in (r"(?:zt|ct|day|week|month|hour|min)[ _.-]?", rf"{_MARK}[ _.-]?", "d|h|w|e|p")
]
_REPLICATE = re.compile(
    rf"{_START}(?:(?:bio)?rep(?:licate)?[ _.-]?|b?r)(\d+|(?<=[p_])[a-h]){_END}", re.I
)
_ACCESSION = re.compile(
    rf"{_START}(?:[a-z]{{3,5}}\d{{5,}}|(?:sample|array|chip|lib|library|cell|col|column|run)"
    rf"[ _.-]?\d+|[sv]\d+|l00\d|\d+[a-p]\d\d){_END}",
    re.I,
)
_FILE_ENDING = re.compile(
    r"(?:[._]?(?:Aligned|sorted|markdup)\w*|\.out)*\.(?:[bs]am|cram|cel)$", re.I
)
_DIGITS = re.compile(r"((?:(?<![^_ (])-)?\d+(?:[.,]\d+)?)")


class Sample(NamedTuple):
    """What one name says."""

    time: float
    unit: str = ""
    condition: str = ""
    replicate: str = ""
    explicit: bool = True  # the name marks its number as a time


def stem(name: str) -> str:
    """Return a sample's name without the folders and ending of the file that it came from."""
    short = _FILE_ENDING.sub("", name)
    return re.split(r"[/\\]", short)[-1] if short != name else name


def parse_time(text: str) -> tuple[float, str]:
    """Return the number and unit in ``15``, ``15min``, ``ZT4`` or ``1:30``."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d\d?)?", text, re.I):
        return float(text.replace(",", ".")), ""
    if clock := re.fullmatch(r"(\d+):(\d\d)(?::(\d\d))?", text):
        return sum(int(n or 0) / 60**i for i, n in enumerate(clock.groups())), "h"
    sample = _marked_time(text)
    if sample is None or sample.condition or sample.replicate:
        raise ValueError(f"{text!r} is not a time. Write a number, as in 15, 15min, 2h or ZT4.")
    return sample.time, sample.unit


def common_unit(times: Sequence[tuple[float, str]]) -> tuple[list[float], str]:
    """Put times into their commonest unit."""
    units = Counter(unit for time, unit in times if unit and time)
    if len(units) < 2:
        return [time for time, _ in times], next(iter(units), "")
    # Beside seconds and hours alone, a small m can only be minutes.
    minutes = {"m": "min"} if units.keys() <= {"m", "s", "min", "h"} else {}
    times = [(time, minutes.get(unit, unit)) for time, unit in times]
    for time, unit in times:
        if time and unit not in _SECONDS:
            cause = "could be minutes or months" if unit else "has no unit"
            raise ValueError(
                f"The times mix units, and '{time:g}{unit}' {cause}. Give each time its unit "
                "(s, min, h, d, wk, mo, y) in the names, in --times or in a sample sheet."
            )
    units = Counter(unit for time, unit in set(times) if time)
    common = max(units, key=lambda unit: (units[unit], _SECONDS[unit]))
    return [time and time * _SECONDS[unit] / _SECONDS[common] for time, unit in times], common


def parse_names(names: Sequence[str]) -> list[Sample | None]:
    """Return what each name says, or None for a name that holds no time."""
    texts = [stem(name)[:200] for name in names]
    samples = [_marked_time(text) for text in texts]
    forms: dict[tuple[str, ...], dict[int, list[str]]] = defaultdict(dict)
    replicates = {}
    for i, text in enumerate(texts):
        if samples[i] is None and not _WITH_UNIT.search(text):
            text, replicates[i] = _take_replicate(_ACCESSION.sub("", text))
            parts = _DIGITS.split(text)
            forms[tuple(parts[::2])][i] = parts
    # Numbers that count 1, 2, 3 in several groups, as in ``HBR_1`` and ``UHR_1``, are replicates.
    counting_is_time = len(forms) == 1 or all(replicates.values())
    for group in forms.values():
        for i, sample in _bare_times(group, counting_is_time).items():
            samples[i] = sample._replace(replicate=replicates[i] or sample.replicate)
    return _drop_sample_ids(samples)


def _marked_time(text: str) -> Sample | None:
    """Read a name whose time has a unit or a mark."""
    text = _HOURS_AND_MINUTES.sub(lambda m: f"{60 * int(m[1]) + int(m[2])}min", text)
    text, replicate = _take_replicate(text)
    with_units = list(_WITH_UNIT.finditer(text))
    if len(with_units) > 1:
        return None
    # A letter alone marks a time only if the name has no other number: see ``D1_15``.
    patterns = _MARKED if len(_DIGITS.findall(re.sub(r"[_.-]\d$", "", text))) == 1 else _MARKED[:2]
    match = next(iter(with_units), None) or next(
        filter(None, (p.search(text) for p in patterns)), None
    )
    if match is None:
        return None
    word = match["unit"].strip(" _.-")
    unit = UNITS.get(word.lower(), word if word in ("m", "M") else "")
    before, after = text[: match.start()], text[match.end() :]
    if not replicate and (last := re.search(r"(?:^|[ _.-])(\d+|[a-hA-H])$", after)):
        after, replicate = after[: last.start()], last[1]
    condition = _tidy(_ACCESSION.sub("", f"{before} {after}"))
    return Sample(_number(match["number"]), unit, condition, replicate)


def _bare_times(group: dict[int, list[str]], counting_is_time: bool) -> dict[int, Sample]:
    """Read names of one form, split into text and numbers, by how each number varies."""
    first = next(iter(group.values()))
    slots = {s: {_number(parts[s]) for parts in group.values()} for s in range(1, len(first), 2)}
    counting = [s for s, seen in slots.items() if seen == set(range(1, len(seen) + 1))]
    # Long numbers are accessions, dates or barcodes, unless they count up from zero.
    options = [s for s, seen in slots.items() if s not in counting and min(seen) < 1000]
    varying = [s for s in options if len(slots[s]) > 1]
    if not varying and counting_is_time:
        varying = [s for s in counting if len(slots[s]) > 2][:1]
    if not (varying or options):
        return {}
    time = max(varying or options, key=lambda s: (len(slots[s]), s))
    replicate = next(
        (s for s in reversed(counting) if s != time and not first[s - 1][-1:].isalpha()), None
    )
    samples = {}
    for i, parts in group.items():
        rest = "".join(" " if s in (time, replicate) else part for s, part in enumerate(parts))
        label = parts[replicate] if replicate else ""
        if not label and time == len(parts) - 2 and re.fullmatch(r"[ _.-]?[a-hA-H]", parts[-1]):
            rest, label = rest[: -len(parts[-1])], parts[-1][-1]
        condition = _tidy(rest)
        samples[i] = Sample(_number(parts[time]), "", condition * (condition != "X"), label, False)
    return samples


def _drop_sample_ids(samples: list[Sample | None]) -> list[Sample | None]:
    """Remove from conditions the words that number single samples."""
    counts = Counter(word for s in samples if s for word in s.condition.split("_"))
    ids = {word for word, n in counts.items() if n == 1 and re.search(r"\d", word)}
    if 2 * len(ids) < len(samples):
        return samples
    return [
        s and s._replace(condition="_".join(w for w in s.condition.split("_") if w not in ids))
        for s in samples
    ]


def _take_replicate(text: str) -> tuple[str, str]:
    match = _REPLICATE.search(text)
    return (text[: match.start()] + text[match.end() :], match[1]) if match else (text, "")


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _tidy(text: str) -> str:
    return "_".join(filter(None, (word.strip(".-") for word in re.split(r"[\s_:,()]+", text))))
