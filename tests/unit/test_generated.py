from tools.generate import ROOT, generated


def test_no_generated_file_has_drifted():
    """The golden scrape of the demo is among them."""
    for name, text in generated():
        assert (ROOT / name).read_text().splitlines() == text.splitlines(), f"{name}: if intended, run `make generate`"
