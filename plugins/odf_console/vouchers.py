"""A site's signed word, in a header of each request that it passes on, of who asks."""

import hashlib

from itsdangerous import BadData, URLSafeTimedSerializer
from pydantic import BaseModel
from starlette.requests import HTTPConnection

from odf_console.book import Account

HEADER = "x-odf-voucher"
SECONDS = 60
SITE = Account(name="(site)", role="admin")
"""The site itself. No account can have this name."""


class Voucher(BaseModel):
    """It holds for one `method` and `path`. The `ticket` is the site's, for the form that signs out."""

    method: str
    path: str
    account: Account | None
    ticket: str = ""

    def signed(self, key: str) -> str:
        return _signer(key).dumps(self.model_dump(exclude_defaults=True))


def read(key: str, request: HTTPConnection) -> Voucher | None:
    """The request's voucher, if it is signed with this key, for this request and just now."""
    try:
        voucher = Voucher.model_validate(_signer(key).loads(request.headers.get(HEADER, ""), max_age=SECONDS))
    except BadData:
        return None
    return voucher if (voucher.method, voucher.path) == (request.scope["method"], request.scope["path"]) else None


def voucher_of(request: HTTPConnection) -> Voucher | None:
    """The one that was accepted for this request."""
    return request.scope.get("voucher")


def _signer(key: str) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(key, salt="voucher", signer_kwargs={"digest_method": hashlib.sha256})
