"""Talking to a server: signing in, trying again, and saying why it failed."""

import math
import os
import time
from email.message import Message
from functools import cache
from http import HTTPStatus
from typing import Any

import requests
from dicomweb_client import DICOMwebClient
from requests.adapters import HTTPAdapter

from casekin.errors import CasekinError
from casekin.sources.pacs.credentials import HOW_TO_SIGN_IN, authorisation

_PATIENCE = 15
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 30
_SECONDS_TO_CONNECT, _SECONDS_TO_ANSWER = 5, 60
_CONNECTIONS = 128
_BUSY = (408, 429, 502, 503, 504)
_FAULT = 500
_AS_STORED = 'multipart/related; type="application/dicom"; transfer-syntax=*'


class PacsError(CasekinError):
    """The server as a whole cannot be used, so the run stops."""


class Outage(PacsError):
    def __init__(self, base: str, trouble: str) -> None:
        super().__init__(
            f"The PACS at {base} is down ({trouble}). Nothing was removed from the index; "
            "run the command again when it is back, to carry on."
        )
        self.trouble = trouble


class Refusal(Exception):
    """The server will not answer this one request. It may well answer others."""

    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status


def retrieve(base: str, url: str) -> bytes:
    """An instance's file as it is stored. The client would parse it, by rules other than ours."""
    reply = _session_for(base).get(url, headers={"Accept": _AS_STORED})
    kind = Message()
    kind["Content-Type"] = reply.headers.get("Content-Type", "")
    if not (boundary := kind.get_boundary()):
        return reply.content
    body, delimiter = reply.content, f"--{boundary}".encode()
    start = body.index(b"\r\n\r\n", body.index(delimiter)) + 4
    return body[start : body.index(b"\r\n" + delimiter, start)]


@cache
def client_for(base: str) -> DICOMwebClient:
    """One for each server, which threads share."""
    client = DICOMwebClient(base, _session_for(base), permissive_uid=True)
    client.set_http_retry_params(retry=False)  # it would retry a wrong password too
    return client


def explained(base: str, refusal: Refusal) -> PacsError:
    """The error for a refusal that leaves nothing else to ask."""
    if refusal.status in (401, 403):
        if authorisation(base):
            return PacsError(f"{base} refuses the credentials ({refusal}). Check {HOW_TO_SIGN_IN}.")
        return PacsError(
            f"{base} wants credentials ({refusal}). If it is your server, set CASEKIN_PACS_URL "
            f"to that address, and {HOW_TO_SIGN_IN}."
        )
    if refusal.status >= _FAULT:
        return Outage(base, str(refusal))
    return not_dicomweb(base, str(refusal))


def not_dicomweb(base: str, sign: str) -> PacsError:
    return PacsError(
        f"{base} does not answer as a DICOMweb server ({sign}). Give the address of its DICOMweb "
        "root, which often ends in /dicom-web or /rs."
    )


class _Session(requests.Session):
    def __init__(self, base: str) -> None:
        super().__init__()
        self._base = base
        self._gave_up = -math.inf
        self.mount(base, HTTPAdapter(pool_maxsize=_CONNECTIONS))
        # Compressing pixels on the way costs a server more time than it saves.
        self.headers["Accept-Encoding"] = "identity"
        # Proxies and certificates are looked up once, and ~/.netrc never.
        found = self.merge_environment_settings(base, {}, None, None, None)
        self.proxies, self.verify = dict(found["proxies"]), found["verify"] or True
        self.trust_env = False

    def get(self, url: Any, **options: Any) -> requests.Response:  # type: ignore[override]
        """Of the client's options only Accept is taken: its Host header lacks the port."""
        path, mark, query = url.partition("?")
        query = query.replace("%2A", "*").replace("%3F", "?")  # Orthanc takes no encoded wildcard
        reply = self._persist(path + mark + query, options["headers"]["Accept"])
        if reply.status_code == HTTPStatus.UNAUTHORIZED:
            raise explained(self._base, Refusal(reply.status_code))
        if not reply.ok:
            raise Refusal(reply.status_code)
        if reply.status_code >= HTTPStatus.MULTIPLE_CHOICES:
            raise not_dicomweb(self._base, "it redirects, and casekin follows no redirect")
        if reply.content and reply.headers.get("Content-Type", "").startswith("text/html"):
            raise not_dicomweb(self._base, "it sends a web page")
        reply.headers.pop("Warning", None)  # the client would print it for every page
        return reply

    def _persist(self, url: str, accept: str) -> requests.Response:
        patience, headers = _patience(), {"Accept": accept}
        if credentials := authorisation(self._base):
            headers["Authorization"] = credentials
        wait, deadline = _FIRST_WAIT, math.inf
        while True:
            try:
                reply = self.request(
                    "GET",
                    url,
                    headers=headers,
                    timeout=(_SECONDS_TO_CONNECT, _SECONDS_TO_ANSWER),
                    allow_redirects=False,
                )
                # A 500 may be one damaged file, which is worth one more try but no long wait.
                first_fault = reply.status_code == _FAULT and deadline == math.inf
                if not (first_fault or reply.status_code in _BUSY):
                    return reply
                trouble = f"HTTP {reply.status_code}"
            except requests.exceptions.SSLError:
                raise PacsError(
                    f"No secure connection to {self._base} could be made. If your hospital signs "
                    "its own certificates, name their file in REQUESTS_CA_BUNDLE."
                ) from None
            except requests.RequestException as error:
                first_fault = False
                trouble = "no answer" if isinstance(error, requests.Timeout) else "no connection"
            now = time.monotonic()
            deadline = min(deadline, now + patience)
            # Once one thread has waited in vain, the others need not.
            if not first_fault and (now >= deadline or now < self._gave_up + patience):
                self._gave_up = now
                raise Outage(self._base, trouble)
            time.sleep(min(wait, deadline - now))
            wait = min(2 * wait, _LONGEST_WAIT)


@cache
def _session_for(base: str) -> _Session:
    return _Session(base)


def _patience() -> int:
    try:
        return max(0, int(os.environ.get("CASEKIN_PACS_PATIENCE") or _PATIENCE))
    except ValueError:
        raise PacsError("CASEKIN_PACS_PATIENCE must be a whole number of seconds.") from None
