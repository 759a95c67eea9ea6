"""The paper's Table 2, the adjusted F1 of its five networks, with ours beside it."""

import math
from collections.abc import Sequence

from swallow_training.study.comparison import Result
from swallow_training.tables import table

_NETWORKS = ("x3d", "slowfast", "r2plus1d", "timesformer", "vivit")

# By level and class, where None is the level's mean. These are from real people.
_PUBLISHED: dict[tuple[int, str | None], tuple[float, ...]] = {
    (2, "swallowing"): (0.880, 0.875, 0.844, 0.667, 0.739),
    (2, "non-swallowing"): (0.889, 0.893, 0.881, 0.746, 0.793),
    (2, None): (0.885, 0.884, 0.863, 0.707, 0.766),
    (8, "eating"): (0.711, 0.769, 0.783, 0.650, 0.294),
    (8, "drinking"): (0.732, 0.556, 0.364, 0.476, 0.412),
    (8, "breath"): (0.894, 0.939, 0.939, 0.894, 0.488),
    (4, "vowel"): (0.926, 0.923, 0.889, 0.755, 0.720),
    (8, "vowel_a"): (0.809, 0.809, 0.727, 0.564, 0.462),
    (8, "vowel_e"): (0.756, 0.683, 0.389, 0.756, 0.188),
    (8, "vowel_i"): (0.800, 0.564, 0.353, 0.333, 0.242),
    (8, "vowel_o"): (0.783, 0.207, 0.444, 0.526, 0.343),
    (8, "vowel_u"): (0.894, 0.863, 0.585, 0.714, 0.194),
    (4, None): (0.816, 0.797, 0.744, 0.694, 0.479),
    (8, None): (0.797, 0.674, 0.573, 0.614, 0.328),
}


def side_by_side(results: Sequence[Result]) -> str:
    rows: list[list[object]] = []
    for (level, name), published in _PUBLISHED.items():
        papers = dict(zip(_NETWORKS, published, strict=True))
        row: list[object] = [name or f"Mean of {level} classes"]
        rows.append(row)
        for result in results:
            scores = result.levels[level]
            ours = next((one.adjusted_f1 for one in scores.classes if one.name == name), scores.mean("adjusted_f1"))
            beside = f" ({papers[result.name]:.3f})" if result.name in papers else ""
            row.append(("undefined" if math.isnan(ours) else f"{ours:.3f}") + beside)
    title = "Adjusted F1, as in the paper's Table 2. In brackets are the paper's own values, from its real volunteers."
    return f"{title}\n\n{table(['Class', *(result.name for result in results)], rows)}"
