"""Read times, conditions and replicates from the names of samples."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import NamedTuple

import pandas as pd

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

_LONGEST_NAME = 200
_DIGITS = r"(?:(?<![^_ (])-)?\d+(?:[.,]\d+)?"
_NUMBER = rf"(?P<number>{_DIGITS})"
_START, _END = r"(?<![a-z])", r"(?![a-z])"
_MARK = r"(?:timepoint|time|tp|t)[ _.-]?"


def _regex(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


# In order of trust: the time is 6 in ``day2_6h``, and 4 in ``T2_ZT4``.
_TIME_FORMS = [
    _regex(
        rf"(?:{_START}{_MARK})?{_NUMBER}(?:[ _](?!(?:day|week|month|zt|ct)[ _]\d))?"
        rf"(?P<unit>{'|'.join(UNITS)}|m)(?![a-z\d])"
    ),
    _regex(rf"{_START}(?P<unit>zt|ct|day|week|month|hour|min)[ _.-]?{_NUMBER}{_END}"),
    _regex(rf"{_START}(?P<unit>{_MARK}){_NUMBER}{_END}"),
]
# Other spellings of a time, and the plain form of each: 1e+05, 0p5h, 04:30 and 1h30min.
_REWRITES: list[tuple[re.Pattern[str], Callable[[re.Match[str]], str]]] = [
    (
        _regex(r"(?<![\d.])\d(?:\.\d+)?e[-+]\d\d?(?!\d)|^\d(?:\.\d+)?e\d\d?$"),
        lambda m: format(Decimal(m[0]), "f"),
    ),
    (_regex(r"(?<![\d.])(\d+)p(\d+)(?=h|min|d)"), lambda m: f"{m[1]}.{m[2]}"),
    (
        _regex(r"^(\d+):(\d\d)(?::(\d\d))?$"),
        lambda m: f"{int(m[1]) + int(m[2]) / 60 + int(m[3] or 0) / 3600:.10f}h",
    ),
    (
        _regex(r"(?<![\d.])(\d+) ?h ?(\d\d) ?(?:min|m)(?![a-z\d])"),
        lambda m: f"{60 * int(m[1]) + int(m[2])}min",
    ),
]
_DATE = _regex(r"(?<!\d)\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?")
# D3, the embryonic E12.5, the postnatal P7, and the X that R puts before a digit.
_LETTERS = {"d": "d", "h": "h", "w": "wk", "e": "E", "p": "P", "x": ""}
_LETTER_MARK = _regex(rf"{_START}[{''.join(_LETTERS)}]$")
_REPLICATE = _regex(rf"{_START}(?:(?:bio)?rep(?:licate)?[ _.-]?|b?r)(\d+|(?<=[p_])[a-h]){_END}")
ACCESSION = _regex(r"(?:gsm|[sed]r[rsx]|sam[ned]a?|sample[ _.-]?)\d+")
_SAMPLE_ID = _regex(
    rf"(?<![a-z\d])(?:{ACCESSION.pattern}|[a-z]{{3,5}}\d{{5,}}|[sv]\d+|(?:\d+|(?<=:))[a-p]\d\d"
    r"|(?:array|chip|lib|library|cell|col|column|run)[ _.-]?\d+)(?![a-z\d])"
)
_FILE_ENDING = _regex(r"(?:[._]?(?:Aligned|sorted|markdup)[a-z]*|\.out)*\.(?:[bs]am|cram|cel)$")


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


def form_of(name: str) -> str:
    """Return a name without its numbers, as the samples of one series share it."""
    return re.sub(r"[\d.]+", "#", name)


def are_row_numbers(ids: pd.Index) -> bool:
    """Tell whether ids count up from 0 or 1, under no heading of time."""
    counting = any(list(ids[:50]) == list(map(str, range(i, i + len(ids[:50])))) for i in (0, 1))
    return counting and not re.match(rf"time|({'|'.join(UNITS)})$", str(ids.name), re.I)


def parse_time(text: str) -> tuple[float, str]:
    """Return the number and unit in ``15``, ``15min``, ``ZT4`` or ``1:30``."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d\d?)?", text, re.I):
        return float(text.replace(",", ".")), ""
    if letter := re.fullmatch(rf"([dhwep])({_DIGITS})", text, re.I):
        return _number(letter[2]), _LETTERS[letter[1].lower()]
    sample = _marked_time(_rewritten(text[:_LONGEST_NAME]))
    if sample is None or sample.condition or sample.replicate:
        raise ValueError(f"{text!r} is not a time. Write a number, as in 15, 15min, 2h or ZT4.")
    return sample.time, sample.unit


def common_unit(times: Sequence[tuple[float, str]]) -> tuple[list[float], str]:
    """Put times into their commonest unit."""
    if {"E", "P"} <= {unit for _, unit in times}:
        raise ValueError(
            "The times count from both conception (E) and birth (P). "
            "Give them on one clock, with --times or a sample sheet."
        )
    times = [(time, "" if unit in ("E", "P") else unit) for time, unit in times]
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
    texts = [_rewritten(stem(_DATE.sub("", name[-_LONGEST_NAME:]))) for name in names]
    texts = _without_distractions(_mark_numbered_copies(texts))
    samples = [_marked_time(text) for text in texts]
    forms: dict[tuple[str, ...], dict[int, list[str]]] = defaultdict(dict)
    replicates = {}
    for i, text in enumerate(texts):
        if samples[i] is None and not _TIME_FORMS[0].search(text):
            text, replicates[i] = _take_replicate(text)
            parts = re.split(f"({_DIGITS})", text)
            forms[tuple(parts[::2])][i] = parts
    # Numbers that count 1, 2, 3 in several groups, as in ``HBR_1`` and ``UHR_1``, are replicates.
    counting_is_time = len(forms) == 1 or all(replicates.values())
    for group in forms.values():
        for i, sample in _bare_times(group, counting_is_time).items():
            samples[i] = sample._replace(replicate=replicates[i] or sample.replicate)
    return _drop_sample_ids(samples)


def _rewritten(text: str) -> str:
    for pattern, plain in _REWRITES:
        text = pattern.sub(plain, text)
    return text


def _mark_numbered_copies(texts: list[str]) -> list[str]:
    """Read ``0, 0.1, 15, 15.1`` as replicates, which is how R and pandas rename repeats."""
    parts = [
        (m[1], int(m[2])) if (m := re.fullmatch(r"(.*\d)\.([1-6])", t)) else (t, 0) for t in texts
    ]
    copies = defaultdict(set)
    for base, number in parts:
        copies[base].add(number)
    runs = (min(c) <= 1 and len(c) == max(c) - min(c) + 1 > 1 for c in copies.values())
    return (
        [f"{base}_r{number}" for base, number in parts] if len(copies) > 1 and all(runs) else texts
    )


def _without_distractions(texts: list[str]) -> list[str]:
    """Remove numbers that are no times: accessions, and words in every name, such as T47D."""
    ids = Counter(match for text in set(texts) for match in _SAMPLE_ID.findall(text))
    words = [
        re.split("([_ -])", _SAMPLE_ID.sub(lambda m: m[0] * (ids[m[0]] > 1), t)) for t in texts
    ]
    shared = {w for w in set(words[0]).intersection(*words) if re.search(r"\d", w)}
    shared = {word for word in shared if not re.fullmatch(_DIGITS, word)}
    return ["".join(word for word in text if word not in shared) for text in words]


def _marked_time(text: str) -> Sample | None:
    """Read a name whose time has a unit or a mark."""
    text, replicate = _take_replicate(text)
    matches = next(filter(None, (list(form.finditer(text)) for form in _TIME_FORMS)), [])
    if len(matches) != 1:
        return None
    (match,) = matches
    word = match["unit"]
    unit = UNITS.get(word.lower(), word if word in ("m", "M") else "")
    before, after = text[: match.start()], text[match.end() :]
    if not replicate and (last := re.search(r"(?:^|[ _.-])(\d+|[a-hA-H])$", after)):
        after, replicate = after[: last.start()], last[1]
    return Sample(_number(match["number"]), unit, _tidy(f"{before} {after}"), replicate)


def _bare_times(group: dict[int, list[str]], counting_is_time: bool) -> dict[int, Sample]:
    """Read names of one form, split into text and numbers, by how each number varies."""
    form = next(iter(group.values()))
    slots = {s: {_number(parts[s]) for parts in group.values()} for s in range(1, len(form), 2)}
    counting = [s for s, seen in slots.items() if seen == set(range(1, len(seen) + 1))]
    options = [s for s, seen in slots.items() if s not in counting and not _are_serial(seen)]
    varying = [s for s in options if len(slots[s]) > 1] or [
        s
        for s in counting
        if len(slots[s]) > 2 and (counting_is_time or _LETTER_MARK.search(form[s - 1]))
    ][:1]
    if not (varying or options):
        return {}
    time = max(varying or options, key=lambda s: (len(slots[s]), s))
    free = [s for s in counting if s != time and not form[s - 1][-1:].isalpha()]
    letter = _LETTER_MARK.search(form[time - 1])
    unit = _LETTERS[letter[0].lower()] if letter else ""
    samples = {}
    for i, parts in group.items():
        rest, replicate = list(parts), ""
        rest[time - 1 : time + 1] = _LETTER_MARK.sub("", parts[time - 1]), " "
        if free:
            rest[free[-1]], replicate = " ", parts[free[-1]]
        elif time == len(parts) - 2 and re.fullmatch(r"[ _.-]?[a-hA-H]", parts[-1]):
            rest[-1], replicate = "", parts[-1][-1]
        samples[i] = Sample(_number(parts[time]), unit, _tidy("".join(rest)), replicate, False)
    return samples


def _are_serial(numbers: set[float]) -> bool:
    """Tell accessions, dates and barcodes from times: they start high, or high and step by one."""
    low = min(numbers)
    return low >= 1000 or (low >= 100 and 1 < len(numbers) == max(numbers) - low + 1)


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
