"""The server over a real socket: whom it lets in, its API, and MCP."""

import csv
import http.client
import io
import json
import socket
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest
from stocking import LADDER, MUG

from shallowstream_ros.store.database import FILE_NAME
from shallowstream_ros.store.store import Store
from shallowstream_ros.web.driving import serving
from shallowstream_ros.web.guard import MAX_UPLOAD


class Server:
    def __init__(self, address):
        parts = urlsplit(address)
        self.port, (self.token,) = parts.port, parse_qs(parts.query)["token"]

    def __call__(self, path, body=None, **headers):
        """Return the response, with its `body`. A header that is None is left out."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"} | {
            name.replace("_", "-"): value for name, value in headers.items()
        }
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        sent = json.dumps(body) if isinstance(body, dict) else body
        connection.request(
            "GET" if body is None else "POST", path, sent, {k: v for k, v in headers.items() if v}
        )
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def json(self, path, body=None):
        response = self(path, body)
        assert response.status == 200, response.body
        return json.loads(response.body)


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder, "--device", "cpu", "--allow-host", "Rover.local") as address:
        yield Server(address)


@pytest.mark.parametrize(
    "path", ["/", "/openapi.json", "/static/app.js", "/api/frames/1.jpg", "/mcp", "/nothing"]
)
def test_nothing_is_served_without_the_token_to_another_origin_or_under_another_name(server, path):
    assert server(path, Authorization=None).status == 401
    assert server(f"{path}?token={server.token[:-1]}", Authorization=None).status == 401
    assert server(f"{path}?token=%C3%BC", Authorization=None).status == 401
    for origin in ("http://example.org", f"http://127.0.0.1:{server.port + 1}", "null"):
        assert server(path, Origin=origin).status == 403
    for host in (
        "example.org",
        f"localhost.example.org:{server.port}",
        "192.168.1.7",
        "[::1",
        "127.0.0.1.example.org",
    ):
        assert server(path, Host=host).status == 403


def test_its_owner_is_let_in_and_nothing_may_be_cached(server):
    for host in (f"127.0.0.1:{server.port}", "localhost:9000", "[::1]:9000", "rover.local"):
        response = server(
            f"/api/frames/1.jpg?token={server.token}", Host=host, Origin=f"http://{host}", Authorization=None
        )
        assert (response.status, response.body[:2]) == (200, b"\xff\xd8")
        assert (response.headers["Cache-Control"], response.headers["Set-Cookie"]) == ("no-store", None)
    listening = [
        one.laddr
        for one in psutil.net_connections()
        if one.status == "LISTEN" and one.laddr.port == server.port
    ]
    assert [address.ip for address in listening] == ["127.0.0.1"]


def test_an_upload_is_refused_by_its_length_before_it_is_read(server):
    assert server("/api/find", b"", Content_Length=str(MAX_UPLOAD + 1)).status == 413
    assert server("/api/find", b"0\r\n\r\n", Transfer_Encoding="chunked").status == 411
    assert server("/api/find", b"no picture", Content_Type="image/jpeg").status == 400


def test_no_get_changes_anything_and_a_node_could_start_meanwhile(server, folder):
    before = (folder / FILE_NAME).read_bytes()
    paths = [path for path, methods in server.json("/openapi.json")["paths"].items() if "get" in methods]
    assert len(paths) == 9
    for path in paths:
        assert server(f"{path.format(id=1)}?name=other&remove=true&reset=true").status == 200
    assert (folder / FILE_NAME).read_bytes() == before
    with Store(folder, read_only=False):
        assert b"another process is writing" in server(f"/api/things/{MUG}", {"name": "cup"}).body


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/api/things/99", None, 400, "there is no thing 99"),
        ("/api/things/0", None, 400, "there is no thing 0"),
        ("/api/things?max_results=many", None, 422, "max_results"),
        ("/api/things?radius=nan", None, 400, "radius"),
        ("/api/changes?round=3", None, 400, "no round 3"),
        ("/api/frames/99.jpg", None, 404, "no frame 99"),
        (f"/api/frames/{2**64}.jpg", None, 400, "id must be"),
        ("/api/ask", {"question": " "}, 400, "question is empty"),
        ("/api/things/1", {"nmae": "cup"}, 422, "nmae"),
    ],
)
def test_a_bad_request_is_told_its_cause(server, path, body, status, words):
    response = server(path, body)
    assert response.status == status and words in json.loads(response.body)["detail"]


def test_an_answer_comes_in_lines_and_a_note_is_no_formula(server):
    *pieces, last = map(
        json.loads, server("/api/ask", {"question": "How far have you driven?"}).body.splitlines()
    )
    assert "".join(piece["text"] for piece in pieces) == last["answer"]["text"] != ""
    server.json(f"/api/things/{LADDER}", {"note": "=1+1 ü"})
    rows = list(csv.DictReader(io.StringIO(server("/api/things.csv").body.decode("utf-8-sig"))))
    assert [(row["name"], row["note"]) for row in rows] == [("ladder", "'=1+1 ü"), ("mug", "")]


def test_mcp_over_http_gives_pictures_rounds_and_cameras(server):
    pytest.importorskip("mcp")
    from agents.calls import connect_over_http

    for _ in range(2):  # as a framework that connects for each call does
        with connect_over_http(server.port, server.token) as agent:
            result, images = agent.call("search", text="a mug", max_results=2)
            assert [image[:2] for image in images] == [b"\xff\xd8"] * len(result["evidence"]) != []
            assert [one["number"] for one in agent.call("list_rounds")[0]["rounds"]] == [1, 2]
            cameras = agent.call("list_cameras")[0]["cameras"]
            assert cameras == [{"name": "/front", "sending": False, "followed": False}]
            assert [change["kind"] for change in agent.call("changes", round=2)[0]["changes"]] == ["gone"]


def test_read_only_refuses_every_write_and_the_token_can_be_chosen(two_rounds, monkeypatch):
    monkeypatch.setenv("SHALLOWSTREAM_TOKEN", "a token & <more> of it")
    with serving(two_rounds, "--device", "cpu", "--read-only") as address:
        server = Server(address)
        assert server.token == "a token & <more> of it" and b"<more>" not in server("/").body
        for path in (f"/api/things/{MUG}", "/api/places"):
            assert server(path, {"name": "cup"}).status == 403
        assert [place["name"] for place in server.json("/api/places")] == ["yard"]
        pytest.importorskip("mcp")
        from agents.calls import connect_over_http

        with connect_over_http(server.port, server.token) as agent:
            assert "teach" in agent.refusal("teach", id=MUG, name="cup")


def test_it_does_not_start_with_a_weak_token_a_taken_port_or_no_memory(
    run, two_rounds, tmp_path, monkeypatch
):
    assert "there is no memory" in run("serve", tmp_path, status=1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in run("serve", two_rounds, "--port", taken.getsockname()[1], status=1)
    monkeypatch.setenv("SHALLOWSTREAM_TOKEN", "1234")
    assert "at least 16" in run("serve", two_rounds, status=1)
