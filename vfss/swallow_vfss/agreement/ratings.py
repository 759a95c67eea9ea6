"""Tables of ratings, with a row for each rating or a column for each rater and session."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from swallow_core.errors import UserError
from swallow_core.spreadsheets import Rows, is_comment, readings, whole_number, words

Scale = Literal["binary", "pas"]
Session = int | str
Key = tuple[str, Session]
"""A rater and a session."""

EXCLUSIONS = ("unreadable", "unvalidated")
MOST_RATERS, MOST_SESSIONS = 30, 6

_WORDS = dict.fromkeys(("yes", "y", "true", "positive", "pos", "present", "abnormal"), True)
_WORDS |= dict.fromkeys(("no", "n", "false", "negative", "neg", "absent", "normal"), False)
_BLANKS = ("", "na", "n/a", "#n/a", "nan", "-", "?", ".")
_VIDEO = ("video", "video_id", "study", "file", "clip")
_NO_RATER = {
    *("trial", "take", "attempt", "repeat", "repetition", "swallow", "bolus", "volume", "ml", "consistency"),
    *("texture", "iddsi", "level", "patient", "subject", "age", "sex", "gender", "visit", "day", "week", "site"),
    *("group", "order", "row", "index", "number", "nr", "id"),
}
_NUMBER = re.compile("(pas ?)?([0-9])")
_SESSION = r"(?:session|sess|s|round)[\s_.-]*(\d{1,3})"
_NAMED_SESSION = re.compile(rf"(.+?)[\s_.,:/(-]+{_SESSION}\)?", re.IGNORECASE)
_TRAILING_NUMBER = re.compile(r"(.+?)[\s_.,:/(-]+(\d{1,3})\)?")


class _Entry(NamedTuple):
    place: str
    video: str
    rater: str
    session: str
    rating: str
    column: str
    """Ratings that share one are likely to share a scale."""


@dataclass
class Ratings:
    videos: list[str] = field(default_factory=list)
    calls: dict[Key, dict[str, bool]] = field(default_factory=dict)
    excluded: dict[Key, dict[str, str]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    def missing(self) -> dict[Key, list[str]]:
        absent = {
            key: [video for video in self.videos if video not in calls and video not in self.excluded[key]]
            for key, calls in self.calls.items()
        }
        return {key: videos for key, videos in absent.items() if videos}

    def notes(self) -> list[str]:
        notes = list(self.remarks)
        for (rater, session), videos in self.missing().items():
            notes.append(f"Missing: {rater} has no rating in session {session} for {_some(videos)}.")
        for (rater, session), reasons in self.excluded.items():
            notes += [
                f"Excluded: {n} {why} from {rater} in session {session}."
                for why, n in Counter(reasons.values()).items()
            ]
        return notes


def read_ratings(paths: Sequence[Path], scale: Scale | None) -> Ratings:
    ratings = Ratings()
    entries = [entry for path in paths for entry in _entries(path, ratings.remarks)]
    videos, raters = _video_names(entries), dict[str, str]()
    given: dict[tuple[Key, str], _Entry] = {}
    duplicates = []
    for entry in entries:
        if not (entry.video and entry.rater and entry.session):
            raise UserError(f"{entry.place} lacks its video, rater or session.")
        rater = raters.setdefault(_plain(entry.rater), " ".join(entry.rater.split()))
        key, video = (rater, _session(entry.session)), videos[entry.video]
        if ratings.calls and isinstance(key[1], int) != isinstance(next(iter(ratings.calls))[1], int):
            raise UserError(f"Sessions must be all numbers or all names ({entries[0].place}; {entry.place}).")
        ratings.calls.setdefault(key, {})
        ratings.excluded.setdefault(key, {})
        if entry.rating not in _BLANKS and (first := given.setdefault((key, video), entry)) is not entry:
            duplicates.append(f"{rater} rates {video} twice in session {key[1]} ({first.place}; {entry.place})")
    if duplicates:
        raise UserError(f"Duplicate ratings: {_some(duplicates, 3)}.")
    if not given:
        raise UserError(f"There are no ratings in {paths[0]}.")
    if len(raters) > MOST_RATERS or len({session for _, session in ratings.calls}) > MOST_SESSIONS:
        raise UserError(f"The limits are {MOST_RATERS} raters and {MOST_SESSIONS} sessions. Are the columns in order?")
    ratings.videos = list(dict.fromkeys(videos.values()))
    scales = _scales([(key[0], entry) for (key, _), entry in given.items()], scale, ratings.remarks)
    for (key, video), entry in given.items():
        if entry.rating in EXCLUSIONS:
            ratings.excluded[key][video] = entry.rating
        elif number := _NUMBER.fullmatch(entry.rating):
            ratings.calls[key][video] = int(number[2]) >= (2 if scales[key[0]] == "pas" else 1)
        else:
            ratings.calls[key][video] = _WORDS[entry.rating]
    return ratings


def _scales(entries: Sequence[tuple[str, _Entry]], fallback: Scale | None, remarks: list[str]) -> dict[str, Scale]:
    """Each rater's. A 1 is positive on one scale and negative on the other."""
    signs: dict[str, dict[Scale, _Entry]] = defaultdict(dict)
    columns: dict[str, set[str]] = defaultdict(set)
    for rater, entry in entries:
        if not _is_rating(entry.rating):
            raise UserError(f"{entry.place}: {entry.rating[:40]!r} is not a rating. Write 0/1, yes/no, or PAS 1 to 8.")
        if number := _NUMBER.fullmatch(entry.rating):
            columns[rater].add(entry.column)
            if number[1] or number[2] != "1":
                signs[rater].setdefault("binary" if number[2] == "0" else "pas", entry)
    for rater, found in signs.items():
        if len(found) > 1:
            raise UserError(f"{rater} mixes 0/1 ({found['binary'].place}) with PAS 1 to 8 ({found['pas'].place}).")
    scales = {rater: next(iter(found)) for rater, found in signs.items()}
    on_pas = [rater for rater, scale in scales.items() if scale == "pas"]
    if len(on_pas) == 1 < len(scales):
        remarks.append(f"Only {on_pas[0]} is read as PAS 1 to 8. If that is no rater, remove the column.")
    for rater in [rater for rater in columns if rater not in signs]:
        beside = {scales[other] for other in signs if columns[other] & columns[rater]}
        if not fallback and len(beside) != 1:
            raise UserError(
                f"{rater} gave only ones, which is ambiguous: positive as 0/1, but negative as PAS. "
                "Add --scale binary or --scale pas."
            )
        scales[rater] = fallback or beside.pop()
        if not fallback:
            name = "PAS" if scales[rater] == "pas" else "0/1"
            remarks.append(
                f"{rater} gave only ones, which could be 0/1 or PAS. They are read as {name}, as the others are."
            )
    return scales


def _is_rating(text: str) -> bool:
    number = _NUMBER.fullmatch(text)
    return text in _WORDS or text in EXCLUSIONS or bool(number and bool(number[1]) <= int(number[2]) <= 8)


def _entries(path: Path, remarks: list[str]) -> Iterator[_Entry]:
    for rows in readings(path):
        for index, (_, header) in enumerate(rows[:50]):
            names = [words(cell) for cell in header]
            if (video := next((names.index(name) for name in _VIDEO if name in names), None)) is None:
                continue
            if sum(map(bool, names)) < 2:
                continue
            body = [
                (line, row + [""] * len(header))
                for line, row in rows[index + 1 :]
                if row != header and not is_comment(row, header)
            ]
            if "rater" not in names and not {"session", "rating"} & {*names}:
                return _wide(path, header, video, body, remarks)
            if (
                rating := next((names.index(name) for name in ("rating", "pas", "score") if name in names), None)
            ) is None:
                continue
            if "rater" not in names:
                continue
            if twice := [name for name in ("video", "rater", "session", "rating") if names.count(name) > 1]:
                raise UserError(f"{path} has two columns called {twice[0]}.")
            rater, session = names.index("rater"), names.index("session") if "session" in names else None
            return (
                _Entry(
                    f"{path}, line {line}",
                    row[video],
                    row[rater],
                    "1" if session is None else row[session],
                    _rating(row[rating]),
                    str(path),
                )
                for line, row in body
            )
    raise UserError(
        f"{path} needs the columns video, rater, session and rating, or video and one for each rater and session."
    )


def _wide(path: Path, header: list[str], video: int, body: Rows, remarks: list[str]) -> Iterator[_Entry]:
    columns = []
    for index, name in enumerate(header):
        cells = [cell for _, row in body if index != video and (cell := _rating(row[index])) not in _BLANKS]
        # A column of notes or row numbers holds few ratings, where one with a slip in it holds mostly ratings.
        if index != video and set(words(name).removesuffix("_no").split("_")) <= _NO_RATER:
            remarks.append(f"The column {name!r} is no rater's, and is left out.")
        elif name and cells and sum(map(_is_rating, cells)) > len(cells) / 2 and not _counts_rows(cells):
            if _cycles(cells) and not _NAMED_SESSION.fullmatch(name):
                raise UserError(
                    f"{path}: the column {name!r} counts up again and again, so it may not be a rater. "
                    f"Remove it, or call it '{name} session 1'."
                )
            columns.append(index)
        elif index != video and (name or cells):
            remarks.append(f"The column {name or index + 1!r} holds no ratings, and is left out.")
    names = [header[index] for index in columns]
    matches = [_NAMED_SESSION.fullmatch(name) for name in names]
    if not any(matches) and all(numbered := [_TRAILING_NUMBER.fullmatch(name) for name in names]) and names:
        stems = Counter(_plain(match[1]) for match in numbered if match)
        if len(stems) == 1:
            raise UserError(
                f"{path}: {_some(names)} could be raters or sessions. Name each as in '{names[0]} session 1'."
            )
        matches = (
            numbered if min(stems.values()) > 1 or any(_TRAILING_NUMBER.fullmatch(stem) for stem in stems) else matches
        )
    for line, row in body:
        for index, match in zip(columns, matches, strict=True):
            rater, session = (match[1], match[2]) if match else (header[index], "1")
            yield _Entry(
                f"{path}, line {line}, {header[index]}",
                row[video],
                rater,
                session,
                _rating(row[index]),
                f"{path} {index}",
            )


def _cycles(cells: list[str]) -> bool:
    period = len(set(cells))
    return (
        period > 1
        and len(cells) >= max(2 * period, 6)
        and all(cell == str(index % period + 1) for index, cell in enumerate(cells))
    )


def _counts_rows(cells: list[str]) -> bool:
    return len(cells) > 8 and cells == [
        str(number) for number in range(int(cells[0] == "1"), len(cells) + (cells[0] == "1"))
    ]


def _video_names(entries: Sequence[_Entry]) -> dict[str, str]:
    """Each spelling's first. The folder and suffix that `read` writes may be left out where that is clear."""

    def short(name: str) -> str:
        stem = re.sub(r"^.*[/\\]|\.(avi|mp4|mov|m4v|mkv|dcm|dicom)$", "", name)
        return re.sub(r"^0+(?=\d+$)", "", stem)  # A spreadsheet drops the zeros before a number.

    spellings = {entry.video: _plain(entry.video.removeprefix("'")) for entry in entries}
    longer: dict[str, set[str]] = defaultdict(set)
    for name in spellings.values():
        if short(name) != name:
            longer[short(name)].add(name)
    firsts: dict[str, str] = {}
    return {
        spelling: firsts.setdefault(short(name) if len(longer[short(name)]) < 2 else name, spelling)
        for spelling, name in spellings.items()
    }


def _session(text: str) -> Session:
    match = re.fullmatch(_SESSION, text, re.IGNORECASE)
    number = whole_number(match[1] if match else text)
    return _plain(text) if number is None else number


def _rating(text: str) -> str:
    return _plain(text) if (number := whole_number(text)) is None else str(number)


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _some(items: Sequence[str], most: int = 10) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")
