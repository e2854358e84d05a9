"""A camera's side of a login."""

import hashlib
from urllib.request import parse_http_list, parse_keqv_list


def is_logged_in(request, offered, password="hunter2"):
    """Digest authentication as in RFC 7616. Answers the request if it is refused."""
    scheme, _, text = (request.headers["Authorization"] or "").partition(" ")
    fields = parse_keqv_list(parse_http_list(text)) if scheme == "Digest" else {}
    if (algorithm := fields.get("algorithm")) in offered:

        def digest(*parts):
            return hashlib.new(algorithm.replace("-", ""), ":".join(parts).encode()).hexdigest()

        proof = "n0nce", fields["nc"], fields["cnonce"], "auth", digest(request.command, fields["uri"])
        if fields["response"] == digest(digest("me", "camera", password), *proof):
            return True
    request.send_response(401)
    for each in offered:
        request.send_header(
            "WWW-Authenticate", f'Digest realm="camera", nonce="n0nce", qop="auth", algorithm={each}'
        )
    request.send_header("Content-Length", "0")
    request.end_headers()
    return False
