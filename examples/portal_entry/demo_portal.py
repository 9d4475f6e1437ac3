"""Stands in for a company's portal: a login, a form, and claims kept in a file. It listens on loopback only."""

import json
import threading
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from secrets import token_urlsafe
from typing import Self
from urllib.parse import parse_qsl, urlsplit

COST_CENTRES = ("FINANCE", "IT", "SALES")
_LOGIN = {"user": "User", "password": "Password"}
_CLAIM = {"claim": "Claim", "purpose": "Purpose", "cost_centre": "Cost centre", "amount": "Amount"}
_STYLE = "body{font:16px sans-serif;margin:2em}label{display:block;margin:.6em 0}[role=alert]{color:#b00}"
Form = dict[str, str]


class DemoPortal(ThreadingHTTPServer):
    def __init__(self, file: Path, user: str, password: str) -> None:
        super().__init__(("127.0.0.1", 0), _Pages)
        self.url, self.account = f"http://127.0.0.1:{self.server_port}", {"user": user, "password": password}
        self.sessions: set[str] = set()
        self._file = file
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def claims(self) -> list[Form]:
        return [json.loads(line) for line in self._file.read_text().splitlines()]

    def save(self, claim: Form) -> None:
        with self._file.open("a") as file:
            print(json.dumps(claim), file=file)


class _Pages(BaseHTTPRequestHandler):
    server: DemoPortal

    def do_GET(self) -> None:
        if self._logged_in() and self.path.startswith("/claims"):
            self._claims(dict(parse_qsl(urlsplit(self.path).query)).get("claim"))
        else:
            self._login()

    def do_POST(self) -> None:
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode(), keep_blank_values=True))
        if self.path == "/login":
            self._log_in(form)
        elif not self._logged_in():
            self._login()
        elif form["cost_centre"] not in COST_CENTRES:
            self._claims(None, form, f"There is no cost centre {form['cost_centre']}")
        else:
            self.server.save(form)
            self._claims(form["claim"])

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _logged_in(self) -> bool:
        return any(f"session={session}" in self.headers.get("Cookie", "") for session in self.server.sessions)

    def _log_in(self, form: Form) -> None:
        if form != self.server.account:
            self._login("Wrong user or password")
            return
        self.server.sessions.add(session := token_urlsafe())
        self.send_response(303)
        self.send_header("Set-Cookie", f"session={session}; HttpOnly; SameSite=Strict")
        self.send_header("Location", "/claims")
        self.end_headers()

    def _login(self, alert: str = "") -> None:
        self._page("Log in", alert, _form("/login", _LOGIN, {}, "Log in"))

    def _claims(self, number: str | None, typed: Form | None = None, alert: str = "") -> None:
        found = [claim for claim in self.server.claims() if claim["claim"] == number]
        rows = "".join("<tr>" + "".join(f"<td>{escape(claim[name])}" for name in _CLAIM) for claim in found)
        self._page("Claims", alert, f"{_form('/claims', _CLAIM, typed or {}, 'Save')}<table>{rows}</table>")

    def _page(self, title: str, alert: str, body: str) -> None:
        notice = f"<p role=alert>{escape(alert)}</p>" if alert else ""
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        head = f"<!doctype html><title>{title}</title><link rel=icon href=data:,><style>{_STYLE}</style>"
        self.wfile.write(f"{head}<h1>{title}</h1>{notice}{body}".encode())


def _form(action: str, labels: Form, typed: Form, button: str) -> str:
    fields = (
        f"<label>{label} <input name={name} type={'password' if name == 'password' else 'text'} "
        f'value="{escape(typed.get(name, ""))}"></label>'
        for name, label in labels.items()
    )
    return f"<form method=post action={action}>{''.join(fields)}<button>{button}</button></form>"
