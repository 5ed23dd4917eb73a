"""Credentials from the environment, for the one server that the environment names.

An index may come from somebody else, so a URL that it remembers earns no trust.
"""

import os
import re
from base64 import b64encode

from casekin.errors import CasekinError
from casekin.sources.pacs.address import Address

HOW_TO_SIGN_IN = "CASEKIN_PACS_USER and CASEKIN_PACS_PASSWORD, or CASEKIN_PACS_TOKEN"


def authorisation(base: str) -> str | None:
    """The Authorization header for the server with this root, if the user has given one."""
    named = os.environ.get("CASEKIN_PACS_URL")
    try:
        if not (named and f"{base}/".startswith(f"{Address.parse(named).base}/")):
            return None
    except CasekinError as error:
        raise CasekinError(f"CASEKIN_PACS_URL: {error}") from None
    if token := os.environ.get("CASEKIN_PACS_TOKEN", "").strip():
        # The HTTP library's own refusal would quote the token.
        if not re.fullmatch(r"[!-~]+", token):
            raise CasekinError("CASEKIN_PACS_TOKEN must be the bare token, in one word of ASCII.")
        return f"Bearer {token}"
    if user := os.environ.get("CASEKIN_PACS_USER"):
        pair = f"{user}:{os.environ.get('CASEKIN_PACS_PASSWORD', '')}"
        return f"Basic {b64encode(pair.encode(errors='surrogateescape')).decode()}"
    return None
