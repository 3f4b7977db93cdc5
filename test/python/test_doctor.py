"""`pumice doctor`."""

import os

import pytest

from pumice._commands.cli import main
from pumice._commands.doctor import doctor
from pumice._commands.doctor.samples import list_known_answers
from support.tools import PUMICE, execute

EMPTY = "func.func @main(%x: tensor<1xf32>) -> tensor<1xf32> { return %x : tensor<1xf32> }"


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A busy machine must not fail a step."""
    monkeypatch.setattr(doctor, "_BUDGET_SECONDS", 900)
    monkeypatch.setattr(doctor, "_STEP_SECONDS", 900)


@pytest.mark.matrix
def test_every_kind_of_schedule_is_checked_and_some_are_timed(device, capsys):
    assert main(["doctor"]) == 0
    report = capsys.readouterr().out
    assert "Vulkan loader 1." in report and device.description["name"] in report
    checks, speeds = report.split("Known answers\n")[1].split("\n\nSpeed\n")
    assert all(line.endswith(" right") for line in checks.splitlines())
    refusal = execute("pumice-compile", "-", "-o", os.devnull, "--schedule=?", input=EMPTY).stderr
    kinds = refusal.split("expected one of ")[1].splitlines()[0].split(", ")
    assert {line.split()[0] for line in checks.splitlines()} == set(kinds)
    assert speeds.count("ceiling") == 2 and speeds.count("of it") == 4


def test_a_wrong_answer_is_reported_and_the_rest_go_on(monkeypatch, capsys):
    wrong, right, *_ = list_known_answers(has_matrices=False)
    wrong.answer[0] += 1
    monkeypatch.setattr(doctor, "list_known_answers", lambda _: [wrong, right])
    monkeypatch.setattr(doctor, "list_workloads", lambda _: [])
    assert not doctor.examine(None, ["cooperative_matrix"])
    report = capsys.readouterr().out
    assert "FAILED\n" in report and "output 'y'" in report and "matrix:" not in report
    assert report.endswith("1 of 2 steps failed.\n")


def test_without_a_device_it_says_what_to_install(tmp_path):
    result = execute(*PUMICE, "doctor", env=os.environ | {"VK_DRIVER_FILES": str(tmp_path / "no")})
    assert result.returncode == 1 and not result.stderr
    assert "No device is usable" in result.stdout and "mesa-vulkan-drivers" in result.stdout
