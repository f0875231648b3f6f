"""Serves a folder on loopback with Python's own server, and prints the address.

Usage: static_server.py FOLDER [CERTIFICATE KEY [AUTHORITY_OF_CLIENTS]]
"""

import functools
import http.server
import ssl
import sys


def main(folder: str, *tls_files: str) -> None:
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    # The default backlog of 5 makes each further connection wait a second.
    http.server.ThreadingHTTPServer.request_queue_size = 128
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    if tls_files:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tls_files[0], tls_files[1])
        if tls_files[2:]:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(tls_files[2])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    print(f"{'https' if tls_files else 'http'}://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
