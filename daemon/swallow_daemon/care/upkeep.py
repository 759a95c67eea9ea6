"""What is done to the care records each hour: expiry, baselines and the trend alert."""

from swallow_daemon.care import clips, trends
from swallow_daemon.care.alerts import raise_alert
from swallow_daemon.care.local_time import LocalTime
from swallow_daemon.care.store import Store
from swallow_daemon.clock import DAY_S, EARLIEST_S
from swallow_daemon.config import Config

EVERY_S = 3600.0

_LONGEST_STRIDE_S = 6 * EVERY_S


def keep_up(store: Store, config: Config, now_s: float) -> None:
    if now_s < EARLIEST_S:
        return
    # Expiry follows the wall clock only a stride at a time, so that one wrong date empties nothing.
    believed_s = min(now_s, (store.fact("believed_s") or now_s) + _LONGEST_STRIDE_S)
    store.set_fact("believed_s", believed_s)
    # What was stored while the clock was never set has no age, so it gets one from when it is first met.
    if store.rows("SELECT 1 FROM meals WHERE start_s < ? LIMIT 1", EARLIEST_S) and not store.fact("undated_s"):
        store.set_fact("undated_s", believed_s)

    def cut_s(days: float) -> float:
        return believed_s - min(days, config.retention_days) * DAY_S

    care = config.care
    older = f"iif(start_s < {EARLIEST_S}, ?, start_s) < ?"
    undated_s = store.fact("undated_s") or believed_s
    store.write(f"DELETE FROM meals WHERE resident IS NULL AND {older}", undated_s, cut_s(care.unassigned_days))
    for table in ("meals", "alerts", "tests"):
        store.write(f"DELETE FROM {table} WHERE {older}", undated_s, cut_s(config.retention_days))
    if not store.rows("SELECT 1 FROM meals WHERE start_s < ? LIMIT 1", EARLIEST_S):
        store.set_fact("undated_s", None)
    clips.delete_clips(
        store, "start_s < iif(verdict IS NULL, ?, ?)", cut_s(care.clip_days), cut_s(care.reviewed_clip_days)
    )
    clips.sweep(store, spare_s=60)

    for resident in store.residents():
        if store.rows("SELECT 1 FROM meals WHERE resident = ? AND start_s > ? LIMIT 1", resident.id, now_s - 4 * DAY_S):
            trends.fix_baselines(store, resident, now_s)
            if text := trends.sustained_change(store, resident, now_s, LocalTime(config.timezone)):
                raise_alert(store, "trend", resident.id, text, now_s)
