"""A token endpoint on loopback, and mail servers that take its tokens."""

import json
import threading
from base64 import b64decode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from secrets import token_urlsafe
from urllib.parse import parse_qsl

from aiosmtpd.smtp import AuthResult
from joserfc import jwt
from joserfc.errors import JoseError
from mail_servers import Dovecot, SmtpServer

CLIENT_SECRET = "made-up~client+secret"
DAY = 86_400


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        status, answer = self.server.introspect(form) if self.path == "/introspect" else self.server.grant(form)
        content = answer.encode() if isinstance(answer, str) else json.dumps(answer).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


class TokenServer(ThreadingHTTPServer):
    """Access tokens last an hour, and refresh tokens 90 days, by `clock`. `replies` go to the next requests."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.base = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.url = f"{self.base}/token"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self, clock, user):
        self.clock, self.user, self.key = clock, user, None
        self.requests, self.replies, self.tokens, self.refresh_tokens, self.refused = [], [], {}, {}, 0
        return self

    def new_refresh_token(self):
        self.refresh_tokens[token := token_urlsafe()] = self.clock.time() + 90 * DAY
        return token

    def grant(self, form):
        self.requests.append(form)
        if self.replies:
            return self.replies.pop(0)
        more = {}
        if form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer":
            with suppress(JoseError):
                form["claims"] = jwt.decode(form["assertion"], self.key, ["RS256"]).claims
            if "claims" not in form:
                return 400, {"error": "invalid_grant", "error_description": "Invalid JWT Signature."}
        elif form["client_id"] != "app" or form.get("client_secret", CLIENT_SECRET) != CLIENT_SECRET:
            return 401, {"error": "invalid_client", "error_description": f"Wrong secret {form['client_secret']}"}
        elif form["grant_type"] == "refresh_token":
            if self.refresh_tokens.get(form["refresh_token"], 0) < self.clock.time():
                return 400, {"error": "invalid_grant", "error_description": "The refresh token has expired."}
            more = {"refresh_token": self.new_refresh_token()}
        self.tokens[token := token_urlsafe(150)] = self.clock.time() + 3600
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": 3600, **more}

    def accepts(self, token):
        is_good = self.tokens.get(token, 0) > self.clock.time()
        self.refused += not is_good
        return is_good

    def introspect(self, form):
        return 200, {"active": "true" if self.accepts(form["token"]) else "false", "username": self.user}

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class OauthDovecot(Dovecot):
    def __init__(self, tokens):
        super().__init__()
        self._tokens = tokens

    def install(self):
        about = self.folder / "oauth.conf"
        about.write_text(
            f"introspection_mode = post\nintrospection_url = {self._tokens.base}/introspect\n"
            "username_attribute = username\nactive_attribute = active\nactive_value = true\n"
        )
        passdb = f"passdb {{\n driver = oauth2\n mechanisms = xoauth2\n args = {about}\n}}"
        self.extra = f"auth_mechanisms = plain xoauth2\n{passdb}"
        super().install()


class OauthSmtpServer(SmtpServer):
    """It refuses as Gmail does: first a challenge, which must be answered with an empty line."""

    def __init__(self, folder, tokens):
        super().__init__(folder, password="unused", auth_exclude_mechanism=["PLAIN", "LOGIN"])
        self._tokens = tokens

    async def auth_XOAUTH2(self, server, arguments):
        user, token = b64decode(arguments[1]).decode().removesuffix("\1\1").split("\1auth=Bearer ")
        if user == "user=bot" and self._tokens.accepts(token):
            return AuthResult(success=True)
        assert await server.challenge_auth('{"status":"401"}') == b""
        return AuthResult(success=False, handled=False, message=f"535 5.7.8 Token {token} not accepted")
