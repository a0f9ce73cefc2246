"""Draw an animal on a floor, seen from above. It walks, grooms, freezes and shakes."""

import cv2
import numpy as np

from fgar import Segment
from fgar.video.writing import write_video

FRAME_RATE, FRAME_SIZE = 25, (160, 120)
ACTIONS = ("walk", "groom", "freeze")


def create_script(seed, bout_count=9, shake_seconds=0.0):
    """Return (action, seconds) pairs. A shake of `shake_seconds` interrupts every fourth bout."""
    rng, bouts = np.random.default_rng(seed), []
    for index in range(bout_count):
        action, seconds = ACTIONS[(seed + index) % 3], rng.integers(15, 25) / 5
        is_interrupted = shake_seconds and index % 4 == 0
        bouts += (
            [(action, 1.6), ("shake", shake_seconds), (action, seconds - 1.6)]
            if is_interrupted
            else [(action, seconds)]
        )
    return bouts


def create_texture(seed, sigma, low, high):
    noise = np.random.default_rng(seed).random(FRAME_SIZE[::-1], np.float32)
    return cv2.normalize(cv2.GaussianBlur(noise, (0, 0), sigma), None, low, high, cv2.NORM_MINMAX)


FLOOR = create_texture(0, 2, 130, 210)


def render_frames(bouts, seed):
    fur, centre = create_texture(seed, 1.2, 0, 160), np.divide(FRAME_SIZE, 2)
    body = cv2.ellipse(np.zeros_like(fur), (centre, (42, 22), 0), 1, -1)
    actions = [action for action, seconds in bouts for _ in range(round(seconds * FRAME_RATE))]
    angle = float(seed)
    for frame, action in enumerate(actions):
        angle += (action == "walk") / FRAME_RATE
        heading = 90 - np.degrees(angle) + (action == "groom") * 15 * np.sin(0.6 * frame)
        transform = cv2.getRotationMatrix2D(centre, heading, 1)
        transform[:, 2] += 45 * np.cos(angle), 30 * np.sin(angle)
        transform[1, 2] += (action == "shake") * 4 * np.sin(1.7 * frame)
        mask, animal = (cv2.warpAffine(layer, transform, FRAME_SIZE) for layer in (body, fur))
        yield FLOOR + mask * (animal - FLOOR)


def write_noisy_video(path, grey_frames):
    """Write `grey_frames` with Gaussian sensor noise, and return `path`."""
    rng = np.random.default_rng(0)
    noisy = (
        (grey + rng.standard_normal(grey.shape, np.float32)).clip(0, 255) for grey in grey_frames
    )
    frames = (cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2RGB) for grey in noisy)
    write_video(
        path, ((index / FRAME_RATE, frame) for index, frame in enumerate(frames)), FRAME_RATE
    )
    return path


def write_recording(directory, seed, **options):
    """Write a recording into `directory`, and return its labelled segments."""
    bouts = create_script(seed, **options)
    video = write_noisy_video(directory / f"animal {seed}.mp4", render_frames(bouts, seed))
    edges = np.cumsum([0, *(seconds for _, seconds in bouts)]).round(2).tolist()
    return [
        Segment(video, action, start=start, end=end)
        for (action, _), start, end in zip(bouts, edges, edges[1:], strict=False)
    ]
