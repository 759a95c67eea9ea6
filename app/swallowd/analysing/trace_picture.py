"""A throat trace as a picture, with a bar under each event."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from swallow_core.preprocessing.throat_trace import COLUMN_S, ThroatTrace

_ROW_S, _TICK_S = 60, 5
_PX_PER_S = 20
_TRACE_PX, _ROW_PX, _MARGIN_PX, _HEADING_PX = 96, 136, 20, 52
_KEY = "The chin is at the top. Orange over blue: the throat rises. Grey: not seen. Black bars: what was counted."


def draw_trace(trace: ThroatTrace, events_s: Sequence[tuple[float, float]], title: str) -> Image.Image:
    """A row for each minute."""
    colours, columns_a_row = trace.colours(), round(_ROW_S / COLUMN_S)
    firsts = range(0, colours.shape[1], columns_a_row)
    picture = Image.new("RGB", (2 * _MARGIN_PX + _ROW_S * _PX_PER_S, _HEADING_PX + len(firsts) * _ROW_PX), "white")
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(14)
    draw.text((_MARGIN_PX, 8), f"{title}\n{_KEY}", "black", font)
    for row, first in enumerate(firsts):
        part, top = colours[:, first : first + columns_a_row], _HEADING_PX + row * _ROW_PX
        start_s, length_s = first * COLUMN_S, part.shape[1] * COLUMN_S
        size = round(length_s * _PX_PER_S), _TRACE_PX
        picture.paste(Image.fromarray(part).resize(size, Image.Resampling.BILINEAR), (_MARGIN_PX, top))
        for tick_s in range(0, int(length_s) + 1, _TICK_S):
            minutes, seconds = divmod(round(start_s + tick_s), 60)
            place = _MARGIN_PX + tick_s * _PX_PER_S, top + _TRACE_PX + 12
            draw.text(place, f"{minutes}:{seconds:02}", "black", font, anchor="mt")
        for event_s in events_s:
            left, right = (_MARGIN_PX + min(max(time_s - start_s, 0), length_s) * _PX_PER_S for time_s in event_s)
            if right > left:
                draw.rectangle((left, top + _TRACE_PX + 2, max(right - 1, left), top + _TRACE_PX + 7), "black")
    return picture
