"""Label 21 joints in each photo of some folders with MediaPipe Hands, and print them as CSV.

    python export/label_joints.py DATA/train/backs DATA/train/backs-more > back_joints.csv

Needs mediapipe==0.10.14, in an environment of its own because it pins an old protobuf.
"""

import csv
import sys
from pathlib import Path

import mediapipe
import numpy as np
from PIL import Image, ImageOps


def main(folders: list[Path]) -> None:
    hands = mediapipe.solutions.hands.Hands(
        static_image_mode=True, max_num_hands=1, min_detection_confidence=0.3
    )
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["file", *(f"{axis}{joint}" for joint in range(21) for axis in "xy")])
    for path in (path for folder in folders for path in sorted(folder.glob("*.jpg"))):
        photo = Image.open(path).convert("RGB")
        margin = max(photo.size) // 2  # Its detector misses a hand that fills the picture.
        padded = ImageOps.expand(photo, margin, fill="grey")
        if found := hands.process(np.asarray(padded)).multi_hand_landmarks:
            joints = np.array([(joint.x, joint.y) for joint in found[0].landmark])
            joints = joints * padded.size - margin
            # These hands stand upright and fill their photos; any other answer is a mistake.
            if joints[12, 1] < 0.25 * photo.height and joints[0, 1] > 0.7 * photo.height:
                table.writerow([f"{path.parent.name}/{path.name}", *joints.round(1).ravel()])


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
