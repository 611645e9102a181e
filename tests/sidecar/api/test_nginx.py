import shutil
import subprocess

import pytest

from sidecar.api.access import Access
from tests.support.samples import call
from tests.support.serving import free_port, launched, metric, serving
from tests.support.shared import ROOT

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")


@pytest.mark.skipif(not NGINX, reason="nginx is not installed")
def test_the_documented_config_spreads_requests_and_survives_a_lost_sidecar(english, tmp_path):
    access, port = Access("sesame"), free_port()
    with serving(english, access=access) as first, serving(english, access=access) as second:
        config = (ROOT / "docs/nginx.conf").read_text()
        ports = {
            8788: first.base_url.port,
            8789: second.base_url.port,
            8790: free_port(),
            8780: port,
        }
        for documented, actual in ports.items():
            config = config.replace(f"127.0.0.1:{documented}", f"127.0.0.1:{actual}")
        (tmp_path / "nginx.conf").write_text(config)
        command = [
            NGINX,
            "-p",
            tmp_path,
            "-c",
            "nginx.conf",
            "-g",
            "daemon off; master_process off;",
        ]
        with launched(command, port, stderr=subprocess.DEVNULL) as (_, front):
            assert front.post("/decisions", json=call()).status_code == 401
            for client in (front, first, second):
                client.headers["Authorization"] = "Bearer sesame"
            statuses = {front.post("/v1/systemone", json=call()).status_code for _ in range(12)}
        answered = [metric(client, "laya_inference_seconds_count") for client in (first, second)]
    assert (statuses, sum(answered)) == ({200}, 12)
    assert min(answered) > 0
