"""Renders battles to images, animations and arrays without opening a window."""

import io
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pygame
from numpy.typing import NDArray
from PIL import Image

from royalegym.core.file_io import PathLike, replace_atomically, write_atomically
from royalegym.protocol import BattleState, Engine
from royalegym.replay import ReplayMetadata, Trace
from royalesim.validation import validate_integer
from royaleviser.model.comparison import Comparison
from royaleviser.model.timeline import Timeline
from royaleviser.rendering import frame
from royaleviser.rendering.layout import DEFAULT_SCALE, SCALES, get_window_size
from royaleviser.scene import TICKS_PER_SECOND, Scene, View
from royaleviser.sources.base import Source
from royaleviser.sources.files import open_source

MAX_GIF_PIXELS = 2**30
"""The maximum number of pixels over all frames of a GIF, which is assembled in memory."""
_PALETTE_SAMPLES = 8
_RGB_ARRAY_SCALE = 16

type BattleSource = PathLike | Trace | Source


def _render_image(scene: Scene, scale: int, crop: str) -> Image.Image:
    screen = pygame.Surface(get_window_size(scale))
    cropped = screen.subsurface(frame.draw_scene(screen, scene).get_crop_rect(crop))
    return Image.frombytes("RGB", cropped.get_size(), pygame.image.tobytes(cropped, "RGB"))


def capture(
    source: BattleSource,
    out: PathLike,
    *,
    ticks: Sequence[int] | None = None,
    scale: int = DEFAULT_SCALE,
    view: View | None = None,
    crop: str = "full",
    fps: int = 20,
    compare: BattleSource | None = None,
) -> Path:
    """Renders a battle to an image or animation file, and returns the file's path.

    Args:
        source: A `Trace`, a trace file, a directory of traces or the result of `open_source`.
        out: The output path, ending in `.png`, `.gif` or `.mp4`. Missing directories are created.
        ticks: `(start, stop)` or `(start, stop, step)`, as for `range`. A PNG shows the tick
            `start`. By default, an animation shows the entire battle at game speed and a PNG shows
            the last tick.
        scale: Pixels per tile, from 6 to 96.
        view: The display options.
        crop: "full", "left" (no right panel), "arena" (the board with its clock) or "board".
        fps: Frames per second, from 1 to 50.
        compare: A second battle to draw over `source`.

    Raises:
        ValueError: An argument is invalid, `source` has no battle yet, or a GIF would exceed
            `MAX_GIF_PIXELS`.
        FileNotFoundError: `source` does not exist, or `out` is an `.mp4` and ffmpeg is missing.
        OSError: `out` cannot be written.
    """
    out, scale = Path(out).expanduser(), validate_integer(scale, "scale", SCALES[0], SCALES[-1])
    fps, suffix = validate_integer(fps, "fps", 1, 50), out.suffix.lower()
    if suffix not in (".png", ".gif", ".mp4"):
        raise ValueError(f"out is {out}, but must end in .png, .gif or .mp4.")
    timeline = _load_timeline(source)
    out.parent.mkdir(parents=True, exist_ok=True)
    comparison = None if compare is None else Comparison(timeline, _load_timeline(compare))
    if comparison:
        comparison.find_first_difference()
    times = (
        _get_frame_times(timeline, ticks, fps) if ticks or suffix != ".png" else timeline.ticks[-1:]
    )

    def render_images(times: Sequence[float]) -> Iterator[Image.Image]:
        for time in times:
            scene = Scene(timeline, time, view or View(), comparison=comparison)
            scene.speed = (times[1] - times[0]) * fps / TICKS_PER_SECOND if len(times) > 1 else 1
            yield _render_image(scene, scale, crop)

    first_image, buffer = next(render_images(times)), io.BytesIO()
    if suffix == ".mp4":
        return _write_video(render_images(times), first_image.size, out, fps)
    if suffix == ".png":
        first_image.save(buffer, "PNG", optimize=True)
    elif first_image.width * first_image.height * len(times) > MAX_GIF_PIXELS:
        raise ValueError(
            f"{len(times)} frames of {first_image.width} by {first_image.height} pixels "
            f"exceed the GIF limit of {MAX_GIF_PIXELS} pixels. "
            "Reduce `ticks` or `scale`, set `crop`, or write an .mp4."
        )
    else:
        palette = _build_palette(list(render_images(times[:: -(-len(times) // _PALETTE_SAMPLES)])))
        first_quantized, *other_quantized = (
            image.quantize(palette=palette, dither=Image.Dither.NONE)
            for image in render_images(times)
        )
        first_quantized.save(
            buffer, "GIF", save_all=True, append_images=other_quantized, duration=1000 / fps, loop=0
        )
    return write_atomically(out, buffer.getvalue())


def _load_timeline(battle: BattleSource) -> Timeline:
    with ExitStack() as exit_stack:
        source = (
            battle if isinstance(battle, Source) else exit_stack.enter_context(open_source(battle))
        )
        if source.timeline is None and not source.load_next_battle():
            raise ValueError(
                f"The source has no battle to capture yet ({source.get_status_text()}). "
                "Pass a trace, or wait until the stream has received a battle."
            )
        assert source.timeline is not None
        return source.timeline


def _get_frame_times(timeline: Timeline, ticks: Sequence[int] | None, fps: int) -> list[float]:
    first_tick, last_tick = timeline.ticks[0], timeline.ticks[-1]
    if not ticks:
        return np.arange(first_tick, last_tick + 1, TICKS_PER_SECOND / fps).tolist()
    if len(ticks) not in (2, 3) or min(ticks[2:], default=1) < 1:
        raise ValueError(
            f"ticks is {ticks}, but must be (start, stop) or (start, stop, step), with a step of "
            "at least 1."
        )
    if not (
        times := list(range(max(ticks[0], first_tick), min(ticks[1], last_tick + 1), *ticks[2:]))
    ):
        raise ValueError(
            f"ticks is {ticks}, which selects no frame: the battle runs from tick {first_tick} to "
            f"{last_tick}. Pass a range within those ticks."
        )
    return list(map(float, times))


def _build_palette(samples: list[Image.Image]) -> Image.Image:
    """Returns one palette for all frames of a GIF.

    With a shared palette and no dithering, static pixels are identical between frames, so each
    frame stores only the region that changed.
    """
    pixels = np.stack([np.asarray(sample, np.uint8) for sample in samples]).reshape(-1, 3)
    colours, counts = np.unique(pixels, axis=0, return_counts=True)
    # Weighting each colour by the square root of its pixel count preserves small, bright details.
    weighted = colours.repeat(np.sqrt(counts).astype(np.intp), axis=0)
    return Image.fromarray(weighted[None]).quantize(255, kmeans=2)


def _write_video(
    images: Iterator[Image.Image], size: tuple[int, int], output_path: Path, fps: int
) -> Path:
    if not (ffmpeg := shutil.which("ffmpeg")):
        raise FileNotFoundError(
            f"Writing {output_path} requires ffmpeg on the PATH. Install ffmpeg, or write a .gif."
        )
    input_options = [
        "-f",
        "rawvideo",
        "-pix_fmt",
        "rgb24",
        "-s",
        "{}x{}".format(*size),
        "-r",
        str(fps),
    ]
    even_size_options = ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-pix_fmt", "yuv420p"]
    command = [
        ffmpeg,
        "-loglevel",
        "error",
        *input_options,
        "-i",
        "-",
        *even_size_options,
        "-f",
        "mp4",
    ]
    with replace_atomically(output_path.absolute()) as temporary_path:
        command.append(str(temporary_path))
        encoder = subprocess.Popen(command, stdin=subprocess.PIPE)
        assert encoder.stdin is not None
        try:
            with suppress(BrokenPipeError), encoder.stdin:
                for image in images:
                    encoder.stdin.write(image.tobytes())
        finally:
            # Wait for ffmpeg even after KeyboardInterrupt, because it must exit before its output
            # file `temporary_path` is deleted.
            encoder.wait()
        if encoder.returncode:
            raise OSError(
                f"ffmpeg failed to write {output_path}, with exit status {encoder.returncode}."
            )
    return output_path


def render_rgb_array(state: BattleState, engine: Engine) -> NDArray[np.uint8]:
    """Returns `state` as a `[height, width, 3]` image, for an env's `render_mode="rgb_array"`."""
    timeline = Timeline(ReplayMetadata.from_engine(engine))
    timeline.add_states([state])
    return np.array(_render_image(Scene(timeline, state.tick), _RGB_ARRAY_SCALE, "left"))
