"""SVG drawings. They hold numbers and our own words, and never a user's text."""

import math
from collections.abc import Sequence

from markupsafe import Markup

from swallow_care.policy.figures import Record
from swallow_care.policy.local_time import LocalTime
from swallow_care.policy.trends import MEASURES, SPANS_DAYS, History, Trend
from swallow_daemon.clock import DAY_S

_WIDTH = 720


def timeline(record: Record) -> Markup:
    """Hatched where the throat was not seen, with a tick for each swallow and a band for chewing."""
    left, span = 78, _WIDTH - 98

    def x(time_s: float) -> float:
        return round(left + span * time_s / max(record.seconds, 1), 1)

    every = next((step for step in (1, 2, 5, 10) if record.seconds / 60 / step <= 10), 30)
    chews = "".join(f"M{x(time_s)} 60v18" for time_s in record.chews)
    swallows = "".join(f"M{x(swallow.time_s)} 12v38" for swallow in record.swallows)
    parts = [
        '<pattern id="unseen" width="7" height="7" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">'
        '<path d="M0 0v7" stroke="#5c6670" stroke-width="3"/></pattern>',
        f'<rect x="{left}" y="4" width="{span}" height="82" fill="url(#unseen)"/>',
        *(f'<rect x="{x(a)}" y="4" width="{x(b) - x(a):.1f}" height="82" fill="#eef4f8"/>' for a, b in record.seen),
        f'<path d="{swallows}" stroke="#0b5394" stroke-width="1.5"/><path d="{chews}" stroke="#b45f06"/>',
        '<text y="36">Swallows</text><text y="74">Chewing</text>',
        *(
            f'<text x="{x(60 * minute)}" y="104" text-anchor="middle">{minute} min</text>'
            for minute in range(0, int(record.seconds / 60) + 1, every)
        ),
    ]
    return _svg(110, "Timeline of the meal. The table gives its figures.", parts)


def trend_chart(history: History, trends: Sequence[Trend], local: LocalTime, measure: str) -> Markup:
    """A dot for each meal over its own baseline's band, and a line wherever a new baseline was begun."""
    since_s = history.points[-1].start_s - max(SPANS_DAYS) * DAY_S if history.points else 0
    dots = [
        (point, value)
        for point in history.points
        if point.start_s >= since_s and (value := getattr(point.figures, measure)) is not None
    ]
    if len(dots) < 2:
        return Markup()
    bands = [(one, *band) for one in trends if one.baseline and (band := one.baseline.measures.get(measure))]
    highest = max([*(value for _, value in dots), *(mean + limit for _, mean, limit in bands)])
    top = 2 * math.ceil(highest / 2 + 0.01)
    first_s, last_s = dots[0][0].start_s, dots[-1][0].start_s

    def x(time_s: float) -> float:
        return round(42 + (_WIDTH - 54) * (max(time_s, first_s) - first_s) / max(last_s - first_s, 1), 1)

    def y(value: float) -> float:
        return round(150 - 112 * max(value, 0) / top, 1)

    title = MEASURES[measure].title
    parts = [f'<text y="14">{title}{", and the usual range" if bands else ""}</text>']
    for trend, mean, limit in bands:
        left, right = x(trend.points[0].start_s) - 6, x(trend.points[-1].start_s) + 6
        size = f'width="{right - left:.1f}" height="{y(mean - limit) - y(mean + limit):.1f}"'
        parts.append(f'<rect x="{left}" y="{y(mean + limit)}" {size} fill="#0b5394" opacity=".14"/>')
    for value in (0, top // 2, top):
        parts.append(f'<path d="M32 {y(value)}H{_WIDTH}" stroke="#b8c2cc"/>')
        parts.append(f'<text x="24" y="{y(value) + 4}" text-anchor="end">{value}</text>')
    labelled_at = math.inf
    for time_s, words in sorted(_changes(history), reverse=True):
        if first_s < time_s <= last_s:
            parts.append(f'<path d="M{x(time_s) - 5} 22V150" stroke="#17212b" stroke-dasharray="4 3"/>')
            if labelled_at - x(time_s) > 110 and x(time_s) > 110:
                labelled_at = x(time_s)
                parts.append(f'<text x="{labelled_at - 9}" y="32" text-anchor="end">{words} →</text>')
    of_group = {trend.group: trend for trend in trends}
    radius = 3.5 if len(dots) < 100 else 2
    for point, value in dots:
        own = of_group.get(point.group) if point.start_s >= history.reset_s else None
        colour = "#b3261e" if own and own.changed(measure, value) else "#0b5394"
        fill = colour if own and own.baseline else "#fff"
        parts.append(f'<circle cx="{x(point.start_s)}" cy="{y(value)}" r="{radius}" fill="{fill}" stroke="{colour}"/>')
    parts.append(f'<text x="32" y="168">{local.day(first_s)}</text>')
    parts.append(f'<text x="{_WIDTH}" y="168" text-anchor="end">{local.day(last_s)}</text>')
    return _svg(174, f"{title} at each meal. The tables give the averages.", parts)


def _changes(history: History) -> list[tuple[float, str]]:
    changes, textures, models = [(history.reset_s, "Baseline reset")], set[int](), set[str]()
    for point in history.points:
        if point.group.model not in models:
            changes.append((point.start_s, "New model"))
        elif point.group.texture not in textures:
            changes.append((point.start_s, f"Texture level {point.group.texture:d}"))
        textures.add(point.group.texture)
        models.add(point.group.model)
    return changes


def _svg(height: int, label: str, parts: list[str]) -> Markup:
    opening = f'<svg class="chart" viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{label}">'
    return Markup(f"{opening}{''.join(parts)}</svg>")
