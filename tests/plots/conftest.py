from itertools import combinations

import pytest
from matplotlib.text import Text

from burstfit.plots.style import house_style


def drawn_texts(figure):
    """Each text that is really drawn, with its box. Ticks outside the view exist, but are not."""
    found, draw = {}, Text.draw

    def recording(text, renderer):
        if text.get_visible() and text.get_text().strip():
            found[text] = text.get_window_extent(renderer)
        draw(text, renderer)

    with pytest.MonkeyPatch.context() as patch, house_style():
        patch.setattr(Text, "draw", recording)
        figure.draw_without_rendering()
    return [(text.get_text(), box) for text, box in found.items()]


def faults(figure, texts):
    cut = [text for text, box in texts if figure.bbox.padded(0.5).count_contains(box.corners()) < 4]
    touching = [(a, b) for (a, one), (b, other) in combinations(texts, 2) if one.padded(-0.5).overlaps(other)]
    panels = [(a, b) for a, b in combinations(figure.axes, 2) if a.bbox.overlaps(b.bbox)]
    return cut + touching + panels


@pytest.fixture
def legible():
    """Checks that no text or panel overlaps another or leaves the figure, and returns the texts, a line each."""

    def check(figure):
        texts = drawn_texts(figure)
        assert not faults(figure, texts)
        return "\n".join(text for text, _ in texts)

    return check
