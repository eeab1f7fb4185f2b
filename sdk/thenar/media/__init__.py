"""From bytes to upright pixels: photos, video and containers.

`photo.load` gives a file's primary picture, and `pictures.read_pictures` gives them all. Each
file format is a module in `formats`, and each kind of archive is a module in `containers`.
"""
