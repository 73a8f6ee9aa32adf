"""The guard against foreign web pages. Every request here goes to the test's own server, or to no socket at all."""

import pytest
from calling import call

from hf_textclf import UserError
from hf_textclf.serving.hosts import HostGuard

LOOPBACK, NETWORK = HostGuard(), HostGuard("0.0.0.0")
PROXIED = HostGuard("127.0.0.1", ["Models.example.com", "*.team.example"])
SHARED = HostGuard("0.0.0.0", cors_origins=["HTTPS://App.example:443/", "http://localhost:3000"])
NAMED = HostGuard("::", ["models.example.com"])


@pytest.mark.parametrize(
    ("guard", "host", "origin", "answered"),
    [
        (LOOPBACK, None, None, True),
        (LOOPBACK, "127.0.0.1:8000", "http://127.0.0.1:8000", True),
        (LOOPBACK, "LOCALHOST:9000", "http://localhost:9000", True),
        (LOOPBACK, "[::1]:8000", "http://[::1]:8000", True),
        (LOOPBACK, "other.example:8000", None, False),
        (LOOPBACK, "other.example:8000", "http://other.example:8000", False),
        (LOOPBACK, "localhost.other.example", None, False),
        (LOOPBACK, "127.0.0.1.other.example", None, False),
        (LOOPBACK, "127.0.0.1:8000", "https://other.example", False),
        (LOOPBACK, "127.0.0.1:8000", "http://127.0.0.1:3000", False),
        (LOOPBACK, "127.0.0.1:8000", "null", False),
        (LOOPBACK, None, "null", False),
        (NETWORK, "classifier.default.svc:8000", None, True),
        (NETWORK, "classifier:8000", "http://classifier:8000", True),
        (NETWORK, "192.0.2.7:8000", "http://192.0.2.7:8000", True),
        (NETWORK, "other.example:8000", "http://other.example:8000", False),
        (NETWORK, "192.0.2.7:8000", "https://other.example", False),
        (PROXIED, "models.example.com", "https://models.example.com", True),
        (PROXIED, "127.0.0.1:8000", "https://a.team.example", True),
        (PROXIED, "notteam.example", None, False),
        (PROXIED, "models.example.com", "https://models.example.com.other.example", False),
        (NAMED, "models.example.com", None, True),
        (NAMED, "192.0.2.7:8000", None, True),
        (NAMED, "other.example", None, False),
        (SHARED, "models.example.com", "https://app.example", True),
        (SHARED, "127.0.0.1:8000", "http://localhost:3000", True),
        (SHARED, "127.0.0.1:8000", "http://localhost:3001", False),
        (SHARED, "127.0.0.1:8000", "http://app.example", False),
        (SHARED, "127.0.0.1:8000", "https://app.example.other.example", False),
    ],
)
def test_who_is_answered(guard, host, origin, answered):
    headers = {name: value.encode() for name, value in {b"host": host, b"origin": origin}.items() if value}
    assert (guard.refusal(headers) is None) == answered


def test_every_route_is_guarded_by_default(url):
    for path, body in [("/", {"inputs": "a"}), ("/explain", {"inputs": "a"}), ("/info", None), ("/", None)]:
        assert call(url + path, body, {"Origin": url})[0] == 200
        for header in ({"Host": "other.example"}, {"Origin": "https://other.example"}):
            status, answer = call(url + path, body, header)
            assert status == 403 and "--allow-host" in answer["error"]


@pytest.mark.parametrize("name", ["https://models.example.com", "models.example.com:443", ""])
def test_an_address_in_place_of_a_name_is_an_error(name):
    with pytest.raises(UserError, match="no scheme, port or path"):
        HostGuard(allowed=[name])


@pytest.mark.parametrize("origin", ["app.example", "https://app.example/page", "https://*.example", "*", "null", ""])
def test_a_cors_origin_is_one_site(origin):
    with pytest.raises(UserError, match="not one site"):
        HostGuard(cors_origins=[origin])
