"""Index a folder and search it: python examples/index_and_search.py FOLDER GALLERY PHOTO"""

import sys

import thenar

folder, path, photo = sys.argv[1:]
with thenar.Gallery(path) as gallery:
    print(thenar.index(folder, gallery).outcomes)
    for candidate in gallery.search(photo, k=3):
        print(f"{candidate.score:.3f} {candidate.source}")
