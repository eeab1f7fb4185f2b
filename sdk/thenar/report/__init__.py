"""Results for people and for other tools: terminal tables, HTML pages and exports.

`court`, `sheet`, `evaluation` and `calibration` each fill a template in `pages/`. `export` writes
data. The other modules make the sentences and pictures that these share.
"""
