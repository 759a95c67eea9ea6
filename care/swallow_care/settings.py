"""Django's settings. `records.database` names the file, and nothing here is for an admin to change."""

from pathlib import Path
from typing import Any

INSTALLED_APPS = ["django.contrib.sessions", "swallow_care.records"]

DATABASES: dict[str, dict[str, Any]] = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": ":memory:",
        "OPTIONS": {
            # Each transaction takes the write lock at once, so that what it has read cannot change under it.
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            "init_command": "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON",
        },
    }
}
AUTH_USER_MODEL = "records.StaffMember"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"

ROOT_URLCONF = "swallow_care.web.urls"
MIDDLEWARE = [
    "swallow_care.web.middleware.Protection",
    "django.contrib.sessions.middleware.SessionMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.jinja2.Jinja2",
        "DIRS": [Path(__file__).parent / "web/templates"],
        "OPTIONS": {"environment": "swallow_care.web.rendering.environment"},
    }
]
# Without keys the HTTP server answers only to loopback names. With them, it answers to any.
ALLOWED_HOSTS = ["*"]
APPEND_SLASH = False
# A tablet on a wall stays known for this long after its last login. It locks much sooner.
SESSION_COOKIE_AGE = 90 * 86400

SECRET_KEY = "Replaced by the site's own when its records are opened."
USE_I18N = False
USE_TZ = True
LOGGING_CONFIG = None
# Django would otherwise set the process's zone. The machine's is the default for pages and reports.
TIME_ZONE = ""
