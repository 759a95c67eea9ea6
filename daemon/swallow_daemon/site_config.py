"""The keys that a monitor's configuration and a home's have in common. A home has no others."""

from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, HttpUrl, model_validator

from swallow_core import places
from swallow_core.config_file import FilePath
from swallow_core.settings import Strict
from swallow_daemon.security.addresses import is_local, normal_address


def require_keys(keys: Path | None, section: str, *addresses: str) -> None:
    """Events are health data."""
    for address in addresses:
        if not keys and not is_local(address):
            raise ValueError(
                f"{address} is beyond loopback, which needs {'CURVE keys' if section == 'events' else 'a credential'}. "
                f"Run `swallowd keys FOLDER`, and set {section}.keys to that folder"
            )


def _in_any_letter_case(zone: object) -> object:
    if not isinstance(zone, str):
        return zone
    spelt = zone.strip().replace(" ", "_").casefold()
    return next((name for name in available_timezones() if name.casefold() == spelt), zone)


class HttpConfig(Strict):
    listen: Annotated[str, AfterValidator(normal_address)] = Field(
        "127.0.0.1:9556", description="The web page, /metrics and /healthz"
    )
    keys: FilePath | None = Field(None, description="A folder from `swallowd keys`, which turns on TLS and logins")

    @model_validator(mode="after")
    def _guarded(self) -> "HttpConfig":
        require_keys(self.keys, "http", self.listen)
        return self


class CareConfig(Strict):
    enabled: bool = Field(True, description="When false, a monitor that is not paired has no home and no page")
    lock_after_s: float = Field(300, ge=5, le=86400, description="How long a page may be idle before it locks")
    unassigned_days: float = Field(3, gt=0, description="How long a meal that is credited to nobody is kept")
    clips: bool = Field(False, description="Keep depth clips for review, of residents who have consented")
    clip_days: float = Field(7, gt=0, description="How long a clip waits for review")
    reviewed_clip_days: float = Field(90, gt=0, description="How long a reviewed one is kept for training")


class Contact(Strict):
    name: str = Field(min_length=1, max_length=60)
    apprise: list[str] = Field([], max_length=10, description="URLs for phone push, email or chat")
    webhook: HttpUrl | None = None
    secret_file: FilePath | None = Field(None, description="What the webhook's requests are signed with")

    @model_validator(mode="after")
    def _reachable(self) -> "Contact":
        if not (self.apprise or self.webhook):
            raise ValueError("a contact needs apprise or a webhook")
        if bool(self.webhook) != bool(self.secret_file):
            raise ValueError("a webhook and its secret_file go together")
        return self


class NotificationsConfig(Strict):
    contacts: list[Contact] = Field([], max_length=20, description="In the order in which they are tried")
    repeat_after_s: float = Field(300, ge=1, description="How long an alert waits before it is sent again")
    name_residents: bool = Field(False, description="Put the pseudonym and the alert's text into notifications")
    heartbeat: HttpUrl | None = Field(None, description="Is fetched again and again while the home works")
    heartbeat_s: float = Field(60, ge=1)

    @model_validator(mode="after")
    def _distinct(self) -> "NotificationsConfig":
        if len({contact.name for contact in self.contacts}) < len(self.contacts):
            raise ValueError("each contact needs a name of its own")
        return self


class SiteConfig(Strict):
    state_dir: FilePath = Field(default_factory=places.state_dir, description="Where the journal or records are kept")
    retention_days: float = Field(400, gt=0, le=36500, description="How long messages and care records are kept")
    timezone: Annotated[ZoneInfo | None, BeforeValidator(_in_any_letter_case)] = Field(
        None, description="Of pages and reports; the machine's unless set"
    )
    http: HttpConfig = HttpConfig()
    care: CareConfig = CareConfig()
    notifications: NotificationsConfig = NotificationsConfig()
