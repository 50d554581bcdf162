"""The alerts' links to dashboards, as the real Helm renders them."""

import subprocess

import yaml

from tests.support.programs import ROOT, need


def links(*settings):
    command = [need("helm"), "template", ROOT / "deploy/chart", "--show-only", "templates/prometheusrule.yaml"]
    command += [f"--set=prometheusRule.{setting}" for setting in ("enabled=true", *settings)]
    groups = yaml.safe_load(subprocess.run(command, check=True, capture_output=True).stdout)["spec"]["groups"]
    return [rule["annotations"].get("dashboard_url") for group in groups for rule in group["rules"] if "alert" in rule]


def test_alerts_link_to_the_grafana_that_is_given_and_else_to_none():
    assert set(links()) == {None}
    assert {link.partition("gpuslice-")[0] for link in links("grafanaUrl=https://g.example/sub/")} == {
        "https://g.example/sub/d/"
    }
