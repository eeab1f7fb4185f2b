"""How large a GPU's batches are."""

_GIB = 1 << 30
# The least memory of a GPU, and its batch.
_BATCH_BY_MEMORY = ((24 * _GIB, 512), (12 * _GIB, 256), (0, 64))
# A batch's pixels lie on the GPU three times over, in each workspace. On Jetson, so do the host's.
_MEMORY_SHARE_OF_PIXELS = 1 / 64


def batch_limits(memory_bytes: int) -> tuple[int, int]:
    """The most photos in a batch, and the most bytes of pixels, on a GPU with so much memory."""
    photos = next(batch for least, batch in _BATCH_BY_MEMORY if memory_bytes >= least)
    return photos, int(memory_bytes * _MEMORY_SHARE_OF_PIXELS)
