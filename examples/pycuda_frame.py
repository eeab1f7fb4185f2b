"""Embed a frame that is already on the GPU: python examples/pycuda_frame.py PHOTO"""

import sys

import numpy as np

# Not pycuda.autoinit, whose context is not the one that TensorRT and Thenar use.
import pycuda.autoprimaryctx  # noqa: F401
from PIL import Image
from pycuda import gpuarray

import thenar

# In a real program, a decoder or a kernel of your own would fill this.
frame = gpuarray.to_gpu(np.asarray(Image.open(sys.argv[1]).convert("RGB")))

with thenar.Recognizer(device=0) as recognizer:
    template = recognizer.embed(frame)
    print(f"{template.side} {template.surface} at {template.box}, found by {recognizer.backend}")
