"""Error rates on a lab's own labelled photos."""
