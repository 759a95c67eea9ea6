"""Who may do what."""

ROLES = {"carer": "Carer", "nurse": "Nurse", "manager": "Manager", "therapist": "Visiting therapist"}

ALL_STAFF = frozenset(ROLES)
CARERS = frozenset({"carer", "nurse", "manager"})
"""Those who give daily care: they name the seat, answer alerts and write up meals."""
SENIORS = frozenset({"nurse", "manager"})
CLINICIANS = frozenset({"nurse", "therapist"})
"""Those who may offer water or a cracker in a test, and leave advice."""
MANAGERS = frozenset({"manager"})
