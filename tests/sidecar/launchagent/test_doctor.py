from sidecar.core.address import listen
from sidecar.launchagent.doctor import check_home, check_models, check_port
from tests.support.hardware import Scripted
from tests.support.serving import cli, free_port, settings_for


def test_a_healthy_machine(launchd, folders):
    source = f"english={folders['english']}"
    result = cli("doctor", "--port", free_port(), "--checkpoint", source, "--precision", "fp16")
    subjects = [line.partition(":")[0].split(maxsplit=1) for line in result.stdout.splitlines()]
    names = [
        "service",
        "port",
        "data",
        "database",
        "config",
        "encoder",
        "English encoder",
        "device",
        "english",
        "english precision",
    ]
    assert (result.returncode, subjects) == (0, [["ok", name] for name in names])


def test_missing_checkpoints_come_with_a_remedy(launchd):
    result = cli("doctor", "--port", free_port())
    assert (result.returncode, result.stdout.count("Run `laya-sidecar pull`")) == (1, 5)


def test_a_drifting_precision_and_an_absent_device(english):
    drifting = Scripted(lambda plan, _, logits: logits * (plan.precision == "fp32"), ["mps", "cpu"])
    *_, precision = check_models(settings_for(english, device="auto"), drifting)
    [device] = check_models(settings_for(english, device="cuda"), drifting)
    assert (precision.ok, device.ok) == (False, False)
    assert "Use --precision fp32" in precision.text
    assert "Use --device mps or cpu" in device.text


def test_a_port_held_by_a_sidecar_or_by_something_else(client):
    assert "running sidecar" in check_port("127.0.0.1", client.base_url.port).text
    with listen("127.0.0.1", 0) as other:
        assert "--port" in check_port(*other.getsockname()).text


def test_data_that_others_can_read(tmp_path, monkeypatch):
    monkeypatch.setenv("LAYA_SIDECAR_HOME", str(tmp_path))
    (tmp_path / "api-key").touch()
    (tmp_path / "api-key").chmod(0o644)
    tmp_path.chmod(0o755)
    assert "chmod 700" in check_home().text
