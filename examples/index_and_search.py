"""Index a folder and search it: python examples/index_and_search.py FOLDER GALLERY PHOTO [...]

The photos are of one person, and may show palms and backs. Each is compared with its own kind.
"""

import sys

import thenar

folder, path, *photos = sys.argv[1:]
with thenar.Gallery(path) as gallery:
    print(thenar.index(folder, gallery).outcomes)
    for candidate in gallery.search(photos, k=3):
        print(f"{candidate.score:.3f} {candidate.surface} {candidate.source}")
