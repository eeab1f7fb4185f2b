"""Score each frame of a camera against one photo: python examples/camera_loop.py PHOTO [SOURCE]

SOURCE is a camera's number (the default is 0), a video file or a GStreamer pipeline.
"""

import sys

import cv2

import thenar


def main(photo: str, source: str = "0") -> None:
    camera = cv2.VideoCapture(int(source) if source.isdigit() else source)
    if not camera.isOpened():
        sys.exit(f"cannot open {source}")
    with thenar.Recognizer() as recognizer:
        print(f"running on {recognizer.backend}: {recognizer.details}")
        known = recognizer.embed(photo)
        while (frame := camera.read()[1]) is not None:
            try:
                seen = recognizer.embed(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
                print(f"{seen.side} {seen.surface}, score {thenar.match(known, seen).score:.2f}")
            except (thenar.NoHandError, thenar.NotComparableError) as refusal:
                print(refusal)


if __name__ == "__main__":
    main(*sys.argv[1:])
