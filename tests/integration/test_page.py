"""The page at /, in a real browser."""

import pytest

from tests.support.browser import chromium
from tests.support.driver import card, uuid
from tests.support.kubelet import replicas
from tests.support.objects import node, pod

MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    def visit(exporter, width=1400):
        page, requests, errors = browser.new_page(viewport={"width": width, "height": 900}), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(exporter.ready().url + "/")
        assert set(requests) == {exporter.url + "/"} and not errors
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    return visit


@pytest.mark.parametrize("width", [1400, 390])
def test_the_demo(start, visit, width):
    page = visit(start("demo"), width)
    assert "Simulated data" in page.locator(".notice").first.inner_text()
    assert "4 units are free on 3 nodes" in page.locator("#pending tr", has_text="fragmentation").inner_text()
    assert "slower" in page.locator(".node", has_text="edge-0").inner_text()
    with page.expect_response("**/metrics") as reply:
        page.get_by_role("link", name="/metrics").click()
    assert reply.value.ok


def test_a_bar_is_split_among_its_tenants_and_names_stay_text(kubelet, driver, start_node, visit):
    ids = replicas(uuid(0), 4)
    kubelet.set(ids, {"double": ids[:2], MARKUP: ids[2:3]})
    driver.set(card(name=MARKUP), fail={"cuInit": 999})
    page = visit(start_node())
    widths = {part.inner_text(): part.bounding_box()["width"] for part in page.locator(".bar div").all()}
    assert widths.keys() == {"default/double", f"default/{MARKUP}", "1 free"}
    assert widths["default/double"] == pytest.approx(2 * widths["1 free"], abs=1)
    assert page.locator("img").count() == 0 and page.title() == "gpuslice node gpu-0"
    assert page.locator(".sources li").all_inner_texts() == ["kubelet up", "nvml up", "cuda down"]
    assert "cuInit failed" in page.locator(".sources p").inner_text()


def test_the_cluster_exporter(cluster, start, visit):
    cluster.create(node("a", 2), pod("waiting", 3))
    page = visit(start("cluster", env=cluster.environment))
    assert page.locator("#pending td").all_inner_texts()[::3] == ["default/waiting", "too_large"]
    assert page.locator("#pools td").all_inner_texts() == ["default", "nvidia.com/gpu", "2", "0", "2", "0", "3", "100%"]
