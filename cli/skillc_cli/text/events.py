"""A run's events as plain text."""

from skillrt.base.json_types import JsonObject

DETAIL_FIELDS = ("reason", "signal", "error", "guard", "choice")
CHILD_FIELDS = ("child_skill_id", "child_run_id", "state", "summary")


def format_event(event: JsonObject) -> str:
    """Return one line with the event's number, time, type, state and main detail."""
    payload = event["payload"]
    # The fields of a signal's payload are chosen by its sender, so only its name is shown.
    fields = ("signal",) if event["type"] == "SIGNAL_EMITTED" else DETAIL_FIELDS
    detail = next((payload[field] for field in fields if payload.get(field)), "")
    if event["type"] == "TIMER_FIRED":
        detail = f"{payload['timer']} in {payload['state']}"
    elif event["type"].startswith("CHILD_RUN_"):
        detail = " ".join(payload.get(field) or "" for field in CHILD_FIELDS)
    elif subject := event["type"] == "BYPASS_DETECTED" and (
        payload.get("command") or ", ".join(payload.get("paths", ()))
    ):
        detail = f"{detail}: {subject}"
    basis = f" ({payload['basis']})" if event["type"] == "STATE_TRANSITION" else ""
    states = f"  [{', '.join(payload['states'])}]" if basis and "states" in payload else ""
    columns = "{seq:>4}  {timestamp}  {type:<24}  {state}".format(**event)
    return f"{columns}  {' '.join(str(detail).split())}{basis}{states}".rstrip()
