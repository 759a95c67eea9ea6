"""What every page shares: which site may ask, its headers, and its errors."""

import logging
from collections.abc import Callable

from django.core.exceptions import BadRequest, SuspiciousOperation
from django.http import Http404, HttpResponse, HttpResponseBase, JsonResponse
from django.http.multipartparser import MultiPartParserError

from swallow_care.records import database
from swallow_care.records.database import NotFoundError
from swallow_care.web.request import Request
from swallow_care.web.seat_state import words_for
from swallow_core.errors import UserError

log = logging.getLogger(__name__)

_STARTS_WITHIN_S = 15
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}


class Protection:
    def __init__(self, get_response: Callable[[Request], HttpResponseBase]) -> None:
        self._get_response = get_response
        # Django would log each refusal with its address.
        logging.getLogger("django.request").setLevel(logging.CRITICAL)

    def __call__(self, request: Request) -> HttpResponseBase:
        recorder = request.home.recorder
        recorder.tried.wait(_STARTS_WITHIN_S)
        response: HttpResponseBase
        if _is_foreign(request):
            response = problem(request, 403, "Another web site may not use this page.")
        elif recorder.ready.is_set() or request.path.startswith("/static/"):
            response = self._get_response(request)
        else:
            response = _unavailable(request, recorder.problem or "The care records are being opened.")
        if request.method == "POST":
            recorder.wake()
        else:
            # A page's own request may cross a login, and Django's answer to its old cookie would delete the new one.
            response.cookies.clear()
        for name, value in _HEADERS.items():
            response[name] = value
        return response

    def process_exception(self, request: Request, error: Exception) -> HttpResponse | None:
        if isinstance(error, Http404):
            return None
        if isinstance(error, UserError):
            return problem(request, 404 if isinstance(error, NotFoundError) else 400, str(error))
        if isinstance(error, BadRequest | SuspiciousOperation | MultiPartParserError):
            return problem(request, 400, "The request makes no sense.")
        if isinstance(error, database.FAILURES):
            if "malformed" in str(error):
                request.home.recorder.check_for_damage()
            return _unavailable(request, f"The care records cannot be used just now ({error}).")
        log.error("A page failed.", exc_info=error)
        return problem(request, 500, "Something went wrong in swallowd. Its log has the details.")


def problem(request: Request, status: int, text: str) -> HttpResponse:
    if request.wants_json:
        return JsonResponse({"error": text}, status=status)
    return request.plain_page("problem.html", status, text=text)


def _unavailable(request: Request, text: str) -> HttpResponse:
    """The first page still says whether each camera is working. No login can be checked, so only on this machine."""
    if request.path not in ("/", "/login") or request.method != "GET":
        return problem(request, 503, f"{text} Tell whoever looks after this computer.")
    recorder = request.home.recorder
    connections = [] if request.home.keys else filter(None, [*recorder.connections.values(), recorder.stand_in])
    response = request.plain_page(
        "unavailable.html", text=text, states=[(one.uid, words_for(one)) for one in connections]
    )
    response["Refresh"] = "2"
    return response


def _is_foreign(request: Request) -> bool:
    """Browsers say which site a request comes from. Another site may link here, and do nothing else."""
    headers = request.headers
    foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    foreign |= headers.get("Origin") not in (None, f"{request.scheme}://{headers.get('Host')}")
    return foreign and not (request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document")
