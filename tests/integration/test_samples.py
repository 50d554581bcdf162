from tools.samples import ROOT, pages


def test_the_manuals_sample_output_is_what_the_commands_print():
    found = dict(pages())
    assert "README.md" in found
    for name, text in found.items():
        assert (ROOT / name).read_text().splitlines() == text.splitlines(), f"{name}: if intended, run `make generate`"
