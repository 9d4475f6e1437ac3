"""A real OpenID provider on loopback."""

import socket
import subprocess
import sys
from pathlib import Path

from filelock import FileLock
from servers import Server

# Its last release for Python 3.11 fails on the Authlib that the console uses, so it gets packages of its own.
PACKAGES = ["oidc-provider-mock==0.3.4", "authlib==1.6.*"]
HOME = Path(sys.prefix) / "openid-provider"
_RUN = (
    f"import runpy, sys; sys.path.insert(0, {str(HOME)!r}); runpy.run_module('oidc_provider_mock', run_name='__main__')"
)


class Provider(Server):
    @property
    def issuer(self):
        return f"http://127.0.0.1:{self.port}"

    def install(self):
        with FileLock(f"{HOME}.lock"):
            if not (HOME / "installed").exists():
                pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", HOME]
                subprocess.run([*pip, *PACKAGES], check=True)
                (HOME / "installed").touch()

    def command(self):
        return [sys.executable, "-c", _RUN, "--port", str(self.port), "--require-nonce", "true"]

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
