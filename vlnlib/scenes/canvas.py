"""Painting the flat pictures that solids wear, in metres from the lower left corner."""

from functools import cache
from importlib.metadata import distribution

from PIL import Image, ImageDraw, ImageFont

FONT = "matplotlib/mpl-data/fonts/ttf/DejaVuSans-Bold.ttf"  # it is installed for the plots


class Canvas:
    """What is not painted stays transparent."""

    def __init__(self, width: float, height: float, colour: str = "#0000", scale: int = 48) -> None:
        """`scale` is in pixels a metre."""
        self.image = Image.new("RGBA", (round(width * scale), round(height * scale)), colour)
        self.pen, self.scale = ImageDraw.Draw(self.image), scale

    def box(self, x: float, y: float, w: float, h: float, colour: str, frame: str = "") -> None:
        corners = self._at(x, y + h), self._at(x + w, y)
        self.pen.rectangle(corners, colour, frame or None, max(1, self.scale // 12))

    def oval(self, x: float, y: float, w: float, h: float, colour: str) -> None:
        self.pen.ellipse((self._at(x, y + h), self._at(x + w, y)), colour)

    def polygon(self, colour: str, *corners: tuple[float, float]) -> None:
        self.pen.polygon([self._at(*corner) for corner in corners], colour)

    def write(self, text: str, x: float, y: float, w: float, h: float, colour: str) -> None:
        """A line of text about the point (x, y), as large as fits in w by h."""
        size = int(100 * self.scale * min(h / 100, w / max(_font(100).getlength(text), 1)))
        self.pen.text(self._at(x, y), text, colour, _font(max(size, 1)), anchor="mm")

    def _at(self, x: float, y: float) -> tuple[float, float]:
        return x * self.scale, self.image.height - y * self.scale


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(distribution("matplotlib").locate_file(FONT)), size)
