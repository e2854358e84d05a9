"""Certificates for loopback servers."""

import ssl
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support.needs import program


class Certificate(NamedTuple):
    file: Path
    key: Path

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.file, self.key)
        return context


def certificate(folder, name, hosts="DNS:localhost,IP:127.0.0.1", issuer=None):
    """Self-signed, as a camera's is, unless there is an issuer."""
    made = Certificate(folder / f"{name}.pem", folder / f"{name}.key")
    command = [program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-nodes", "-days", "2", "-subj", f"/CN={name}", "-addext", f"subjectAltName={hosts}"]
    command += ["-CA", issuer.file, "-CAkey", issuer.key] if issuer else []
    subprocess.run([*command, "-out", made.file, "-keyout", made.key], check=True, capture_output=True)
    return made
