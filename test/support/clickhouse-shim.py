"""ClickHouse's HTTP interface, as far as the ledger uses it, in front of chDB: the real engine, in a library."""
import base64
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import chdb

port, folder, login = sys.argv[1:]
engine = chdb.connect(folder)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        statement = self.rfile.read(int(self.headers["content-length"])).decode()
        if self.headers["authorization"] != "Basic " + base64.b64encode(login.encode()).decode():
            return self.answer(403, b"Code: 516. Authentication failed")
        settings = dict(parse_qsl(urlsplit(self.path).query))
        settings.pop("wait_end_of_query", None)
        try:
            engine.query(f"USE `{settings.pop('database', 'default')}`")
            for name, value in settings.items():
                engine.query(f"SET {name} = '{value}'")
            self.answer(200, engine.query(statement, "TSV").bytes())
        except Exception as error:
            self.answer(500, str(error).encode())
        finally:
            for name in settings:
                engine.query(f"SET {name} = DEFAULT")

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = HTTPServer(("127.0.0.1", int(port)), Handler)
print("ready", flush=True)
server.serve_forever()
