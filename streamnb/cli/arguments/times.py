"""Moments as people type them: `2h`, `yesterday 14:00`, `2027-01-02`, `2 Jan 2027`."""

import re
from argparse import ArgumentTypeError
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400),
}
_SPAN = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)})(?![a-z]) ?")
_CLOCK = re.compile(
    r"(?:^|t| at | )(\d\d?(?::\d\d){1,2}(?:\.\d+)?|\d\d?(?= ?[ap]m)) ?([ap]m)?"
    r" ?(z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$"
)
_NUMERIC = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%y %m %d", "%d %m %y", "%m %d %y")
_NAMED = ("%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%a %d %b %Y")
_YEARLESS = ("%d %b", "%b %d", "%d %B", "%B %d")


def since(text: str) -> datetime:
    return moment(text, datetime.now(), ends_day=False)


def until(text: str) -> datetime:
    return moment(text, datetime.now(), ends_day=True)


def moment(text: str, now: datetime, ends_day: bool) -> datetime:
    """Return a moment, local unless a zone is given. `ends_day` takes in all of a bare date."""
    words = " ".join(text.lower().replace(",", " ").split())
    try:
        found = {each.astimezone() for each in _readings(words, now, ends_day)}
    except ValueError, OverflowError:
        found = set()
    if len(found) > 1:
        choices = " or ".join(each.isoformat(timespec="minutes") for each in sorted(found))
        raise ArgumentTypeError(f"{text!a} is ambiguous. Write {choices}")
    if not found:
        raise ArgumentTypeError(
            f"cannot read {text[:80]!a} as a time. Write one like 2h, 3d, yesterday, 2027-01-31 "
            "or '2027-01-31 14:00', with any zone as +01:00 or UTC"
        )
    return found.pop()


def _readings(words: str, now: datetime, ends_day: bool) -> Iterator[datetime]:
    spans = "0s" if words == "now" else words.removesuffix(" ago")
    if spans and not _SPAN.sub("", spans):
        seconds = sum(float(amount) * _UNITS[unit] for amount, unit in _SPAN.findall(spans))
        yield now.astimezone() - timedelta(seconds=seconds)
    elif clock := _CLOCK.search(words):
        for day in _days(words[: clock.start()] or "today", now.date()):
            # When the clocks go back, a local time comes twice.
            for fold in (0, 1):
                yield datetime.combine(day, _time(*clock.groups(""))).replace(fold=fold)
    else:
        for day in _days(words, now.date()):
            yield datetime.combine(day + timedelta(days=ends_day), time())


def _time(digits: str, half: str, zone: str) -> time:
    hours, colon, rest = digits.partition(":")
    hour = datetime.strptime(hours + half, "%I%p" if half else "%H").hour
    return time.fromisoformat(f"{hour:02}{colon}{rest}{'Z' if zone.isalpha() else zone}")


def _days(words: str, today: date) -> Iterator[date]:
    if words in ("today", "yesterday"):
        yield today - timedelta(days=words == "yesterday")
    words = " ".join(re.sub(r"[-./]|(?<=\d)(st|nd|rd|th)\b", " ", words).split())
    for form in (*_NUMERIC, *_NAMED):
        with suppress(ValueError):
            yield datetime.strptime(words, form).date()
    for form in _YEARLESS:
        with suppress(ValueError):
            day = datetime.strptime(f"{words} {today.year}", f"{form} %Y").date()
            yield day if day <= today else day.replace(year=day.year - 1)
