"""SVG snapshots of a running app, kept in snapshots/. `pytest --snapshot-update` writes them anew."""

from pathlib import Path

import pytest
from pytest_textual_snapshot import SVGImageExtension, normalize_svg

FOLDER = Path(__file__).parents[2] / "snapshots"


class ScreenExtension(SVGImageExtension):
    @classmethod
    def dirname(cls, *, test_location):
        return str(FOLDER / test_location.basename)


@pytest.fixture
def snapshot_screen(snapshot):
    """`snapshot_screen(app)` compares the screen as it is now; give a name for each further one in a test."""
    snapshot = snapshot.use_extension(ScreenExtension)

    def compare(app, name=None):
        matches = (snapshot(name=name) if name else snapshot) == normalize_svg(
            app.export_screenshot(title="hermes-tui")
        )
        lines = (strip.text for strip in app.screen._compositor.render_strips())
        assert matches, "the screen differs from its snapshot:\n" + "\n".join(lines)

    return compare
