import pytest

from sidecar.api.access import Access
from tests.support.samples import call
from tests.support.serving import cli, serving, sidecar


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST:8788", "127.0.0.1:1", "[::1]:8788", "[::1]"]
)
def test_loopback_names_are_let_in(client, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert client.post("/decisions", json=call(), headers=headers).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:8788"},
        {"Host": "localhost.rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Host": "localhost:80@rebound.example"},
        {"Host": "0.0.0.0:8788"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Origin": "https://page.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
    ],
    ids=str,
)
def test_a_web_page_can_neither_use_nor_read_it(client, headers):
    for method, path in [("POST", "/decisions"), ("OPTIONS", "/decisions"), ("GET", "/healthz")]:
        response = client.request(method, path, json=call(), headers=headers)
        assert response.status_code == 403
        assert "access-control-allow-origin" not in response.headers


def test_with_a_key_only_the_probes_are_open(english):
    with serving(english, access=Access("sesame", loopback_only=False)) as client:
        for sent in (
            b"",
            b"Bearer",
            b"Bearer sesam",
            b"Bearer sesame2",
            b"Basic sesame",
            b"Bearer \xff",
        ):
            assert (
                client.post("/decisions", json=call(), headers={"Authorization": sent}).status_code
                == 401
            )
        assert [client.get(path).status_code for path in ("/metrics", "/v1/models")] == [401, 401]
        assert client.get("/healthz").json() == {"ok": True}
        assert client.get("/readyz").status_code == 200
        headers = {"Authorization": "bearer sesame", "Host": "decisions.example"}
        assert client.post("/decisions", json=call(), headers=headers).status_code == 200


def test_other_binds_need_a_key(tmp_path):
    (tmp_path / "empty").write_text("\n")
    assert "needs an API key" in cli("serve", "--offline", "--host", "0.0.0.0").stderr
    assert (
        "must hold the API key"
        in cli("serve", "--offline", "--api-key-file", tmp_path / "empty").stderr
    )


def test_a_key_file_saved_by_a_windows_editor(folders, tmp_path):
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbfsesame\r\n\r\n")
    with sidecar(folders["english"], "--api-key-file", tmp_path / "key") as (_, client):
        assert client.get("/metrics").status_code == 401
        assert client.get("/metrics", headers={"Authorization": "Bearer sesame"}).status_code == 200
