"""Computes the positions of the board and the panels for any window size."""

from collections.abc import Sequence

from pygame import Rect

from royalegym.protocol import BLUE, HAND_SIZE
from royalegym.replay.metadata import ArenaGeometry

DEFAULT_SCALE = 24
SCALES = range(6, 97)

# The lengths below are in pixels at `DEFAULT_SCALE`.
_GAP = 12
_LEFT_WIDTH = 316
_RIGHT_WIDTH = 264
_SCOREBOARD_HEIGHT = 38
_SEEK_BAR_HEIGHT = 34
_PLAYER_HEIGHT = 146
_BUTTON_HEIGHT, _BUTTON_GAP = 40, 6
_BOARD_SIZE = 18 * DEFAULT_SCALE, 32 * DEFAULT_SCALE
_WINDOW_SIZE = (
    4 * _GAP + _LEFT_WIDTH + _BOARD_SIZE[0] + _RIGHT_WIDTH,
    _GAP + _SCOREBOARD_HEIGHT + _BOARD_SIZE[1] + _SEEK_BAR_HEIGHT,
)


def get_window_size(scale: int) -> tuple[int, int]:
    """Returns the window's width and height in pixels at `scale` pixels per tile."""
    width, height = (-(-length * scale // DEFAULT_SCALE) for length in _WINDOW_SIZE)
    return width, height


def get_max_scale(size: tuple[int, int]) -> int:
    """Returns the largest scale, clamped to `SCALES`, at which the layout fits `size` pixels."""
    fitting_scale = min(
        available * DEFAULT_SCALE // required
        for available, required in zip(size, _WINDOW_SIZE, strict=True)
    )
    return min(max(fitting_scale, SCALES[0]), SCALES[-1])


class Layout:
    """The rectangles of the board and the panels, and conversions from engine units to pixels."""

    def __init__(
        self,
        size: tuple[int, int],
        arena: ArenaGeometry,
        bottom_team: int,
        ability_counts: Sequence[int] = (0, 0),
    ) -> None:
        """Centres the layout in `size` pixels. `ability_counts` is each team's ability count."""
        self.arena, self.bottom_team = arena, bottom_team
        scale = get_max_scale(size)
        self._zoom = scale / DEFAULT_SCALE
        self.tile_size = max(min(18 * scale // arena.tiles_x, 32 * scale // arena.tiles_y), 1)
        """The side of one tile in pixels."""
        self.window = Rect((0, 0), get_window_size(scale))
        self.window.center = size[0] // 2, size[1] // 2

        height, board_left = _WINDOW_SIZE[1] - 2 * _GAP, 2 * _GAP + _LEFT_WIDTH
        self.player_panels = {
            1 - bottom_team: self._scale_rect(_GAP, _GAP, _LEFT_WIDTH, _PLAYER_HEIGHT),
            bottom_team: self._scale_rect(
                _GAP, _GAP + height - _PLAYER_HEIGHT, _LEFT_WIDTH, _PLAYER_HEIGHT
            ),
        }
        self.ability_buttons = {
            1 - bottom_team: self._create_button_row(
                ability_counts[1 - bottom_team], _GAP + _PLAYER_HEIGHT + _BUTTON_GAP
            ),
            bottom_team: self._create_button_row(
                ability_counts[bottom_team],
                _GAP + height - _PLAYER_HEIGHT - _BUTTON_GAP - _BUTTON_HEIGHT,
            ),
        }
        top_inset, bottom_inset = (
            _PLAYER_HEIGHT + _GAP + (_BUTTON_HEIGHT + _BUTTON_GAP) * (ability_counts[team] > 0)
            for team in self.player_panels
        )
        self.event_log = self._scale_rect(
            _GAP, _GAP + top_inset, _LEFT_WIDTH, height - top_inset - bottom_inset
        )
        self.scoreboard = self._scale_rect(
            board_left, _GAP // 2, _BOARD_SIZE[0], _SCOREBOARD_HEIGHT
        )
        self.board = self._scale_rect(board_left, _GAP // 2 + _SCOREBOARD_HEIGHT, *_BOARD_SIZE)
        self.board.size = arena.tiles_x * self.tile_size, arena.tiles_y * self.tile_size
        self.seek_bar = self._scale_rect(
            board_left + 62, _WINDOW_SIZE[1] - _SEEK_BAR_HEIGHT + 2, _BOARD_SIZE[0] - 66, 24
        )
        self.inspector = self._scale_rect(
            board_left + _BOARD_SIZE[0] + _GAP, _GAP, _RIGHT_WIDTH, height
        )

    def scale_px(self, length: float) -> int:
        """Converts `length` from pixels at `DEFAULT_SCALE` to pixels at this layout's scale."""
        return round(length * self._zoom)

    def _scale_rect(self, left: int, top: int, width: int, height: int) -> Rect:
        return Rect(*map(self.scale_px, (left, top, width, height))).move(self.window.topleft)

    def _create_button_row(self, count: int, top: int) -> list[Rect]:
        pitch = (_LEFT_WIDTH + _BUTTON_GAP) // max(count, 2)
        return [
            self._scale_rect(_GAP + pitch * index, top, pitch - _BUTTON_GAP, _BUTTON_HEIGHT)
            for index in range(count)
        ]

    def get_card_rects(self, team: int) -> list[Rect]:
        """Returns the rectangles of the hand slots of `team`, followed by that of the next card."""
        panel, scale_px = self.player_panels[team], self.scale_px
        left, top = panel.left + scale_px(12), panel.top + scale_px(34)
        hand = [
            Rect(left + scale_px(63 * slot), top, scale_px(58), scale_px(74))
            for slot in range(HAND_SIZE)
        ]
        return [*hand, Rect(left + scale_px(256), top + scale_px(27), scale_px(37), scale_px(47))]

    def get_crop_rect(self, crop: str) -> Rect:
        """Returns the region named `crop`. Raises `ValueError` if the name is unknown."""
        padded_board = self.board.inflate(self.scale_px(_GAP), 0)
        crops = {
            "full": self.window,
            "left": Rect(
                self.window.topleft, (self.inspector.left - self.window.left, self.window.h)
            ),
            "arena": Rect(padded_board.left, self.window.top, padded_board.w, self.window.h),
            "board": self.board,
        }
        if crop not in crops:
            raise ValueError(f"crop is {crop!r}, but must be one of {', '.join(crops)}.")
        return crops[crop]

    def to_pixel(self, x: float, y: float) -> tuple[float, float]:
        """Converts the engine position (x, y) to pixel coordinates."""
        offset_x = x * self.tile_size / self.arena.subtile
        offset_y = y * self.tile_size / self.arena.subtile
        if self.bottom_team == BLUE:
            return self.board.left + offset_x, self.board.bottom - offset_y
        return self.board.right - offset_x, self.board.top + offset_y

    def to_pixel_length(self, length: float) -> float:
        """Converts `length` from engine units to pixels."""
        return length * self.tile_size / self.arena.subtile

    def find_tile(self, pixel: tuple[int, int]) -> tuple[int, int] | None:
        """Returns the engine's (column, row) at `pixel`, or `None` if it is outside the board."""
        if not self.board.collidepoint(pixel):
            return None
        column = (pixel[0] - self.board.left) // self.tile_size
        row = (pixel[1] - self.board.top) // self.tile_size
        if self.bottom_team == BLUE:
            return column, self.arena.tiles_y - 1 - row
        return self.arena.tiles_x - 1 - column, row
